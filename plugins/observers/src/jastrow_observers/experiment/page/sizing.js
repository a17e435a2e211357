// How large a picture is drawn. With a size in degrees, no trial begins until the picture fits at that size.
"use strict";

const SLACK_PX = 0.5;

const viewport = () => ({ width: document.documentElement.clientWidth, height: document.documentElement.clientHeight });
const isPinched = () => Math.abs(visualViewport.scale - 1) > 0.01;

class Sizing {
  // `layouts` gives, for a viewport, each possible layout with the room that it leaves a picture, the best first.
  constructor(screens, layouts) {
    const { settings, page, input, store, texts } = screens;
    Object.assign(this, { screens, layouts, settings, page, input, store, texts });
    this.hasTriedFullScreen = false;
    // The viewport of the latest picture, by whether it was wider than high.
    this.views = new Map();
  }

  // The picture's width for each centimetre of viewing distance.
  get pxPerCm() {
    return 20 * Math.tan((this.settings.degrees * Math.PI) / 360) * this.store.state.px_per_mm;
  }

  // The calibrated width, or else whole device pixels for each image pixel.
  get wanted() {
    if (this.settings.degrees) return this.pxPerCm * this.store.state.distance;
    return (Math.max(1, Math.round(devicePixelRatio)) * this.settings.width) / devicePixelRatio;
  }

  // The first layout that fits, or else the roomiest.
  layout(view = viewport()) {
    const aspect = this.settings.width / this.settings.height;
    const all = this.layouts(view).map(({ name, width, height }) => ({ name, room: Math.min(width, height * aspect) }));
    return all.find(({ room }) => room >= this.wanted) ?? all.sort((a, b) => b.room - a.room)[0];
  }

  // Zooming, or moving to another monitor, changes the size of a pixel.
  isCalibrated() {
    return this.store.state.pixel_ratio === devicePixelRatio;
  }

  fits() {
    return !this.settings.degrees || (this.isCalibrated() && !isPinched() && this.layout().room >= this.wanted);
  }

  // Gives the picture its size, and returns what the record says of that.
  apply(picture) {
    const { width, height, degrees } = this.settings;
    const ratio = devicePixelRatio;
    const view = viewport();
    this.views.set(view.width > view.height, view);
    const { room } = this.layout(view);
    const largestWhole = (Math.floor((room * ratio) / width) * width) / ratio;
    const shown = degrees || room >= this.wanted ? this.wanted : Math.max(1, largestWhole || room);
    picture.style.width = `${shown}px`;
    picture.style.height = `${(shown * height) / width}px`;
    // Dropping pixels would alias fine detail, so only an image that has to shrink is smoothed.
    picture.style.imageRendering = shown * ratio < width - SLACK_PX ? "auto" : "";
    const { px_per_mm, distance } = this.store.state;
    return { width_px: shown, pixel_ratio: ratio, px_per_mm, distance };
  }

  // Whether a picture that was given its size can still be seen whole at that size.
  holds({ width_px }) {
    return this.fits() && this.layout().room >= width_px - SLACK_PX;
  }

  async makeRoom() {
    while (!this.fits()) {
      if (this.isCalibrated()) await this.askForRoom();
      else await this.screens.calibration();
      // The picture must not catch anyone who is still turning the device or moving the chair.
      if (this.fits()) await this.screens.message(fill(this.texts.ready, this.store.state));
    }
  }

  // The browser's own bars make this a guess, unless the device has been held that way.
  turnedRoom({ width, height }) {
    return this.layout(this.views.get(height > width) ?? { width: height, height: width }).room;
  }

  // What would make the picture fit here: texts to show, and buttons by id.
  remedies() {
    if (isPinched()) return { advice: [this.texts.zoomed], labels: {} };
    const view = viewport();
    const { room } = this.layout(view);
    const distance = Math.floor(room / this.pxPerCm);
    const advice = [this.texts.too_small];
    const labels = {};
    const canFillScreen = document.fullscreenEnabled && !document.fullscreenElement;
    if (canFillScreen) labels.fullscreen = this.texts.fullscreen;
    if (isTouch() && this.turnedRoom(view) > room) advice.push(this.texts.turn);
    const screenWouldDo = canFillScreen && !this.hasTriedFullScreen && this.layout(screen).room >= this.wanted;
    if (screenWouldDo) return { advice, labels };
    if (distance < this.settings.nearest) return { advice: [...advice, this.texts.other_screen], labels };
    advice.push(fill(this.texts.nearer, { distance }));
    labels.nearer = fill(this.texts.moved, { distance });
    return { advice, labels, distance };
  }

  // Ends on any change, for `makeRoom` to look again.
  async askForRoom() {
    const { advice, labels, distance } = this.remedies();
    const before = JSON.stringify([viewport(), isPinched(), devicePixelRatio]);
    const chosen = await this.input.until((done, screen) => {
      const choose = (id) => (id === "fullscreen" ? this.fillScreen().then(done) : done(id));
      this.page.say(paragraph(advice.join("\n"), { id: "room" }), this.screens.buttons(labels, choose));
      screen.onResize = () => JSON.stringify([viewport(), isPinched(), devicePixelRatio]) !== before && done();
    });
    if (chosen === "nearer") this.store.keep({ distance });
  }

  async fillScreen() {
    this.hasTriedFullScreen = true;
    // A browser may refuse, and then the other remedies remain.
    await document.documentElement.requestFullscreen().catch(() => {});
  }
}
