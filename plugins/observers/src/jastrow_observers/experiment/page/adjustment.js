// Trials in which bars are turned until they match the picture's.
"use strict";

const STEEPEST = 45;
// The stylesheet gives the controls and the foot these sizes.
const GAP_PX = 6;
const BUTTON_PX = 52;
const PANEL_PX = 200;
const NARROW_PX = 560;
const FOOT_PX = { narrow: 40, wide: 24 };
const LOW_PX = 500;

// The bars go below the picture, as in the paper. Only a screen as low as a phone on its side may have them beside it.
function adjustmentLayouts({ width, height }) {
  const isNarrow = width < NARROW_PX;
  const free = height - (isNarrow ? FOOT_PX.narrow : FOOT_PX.wide);
  const controls = (isNarrow ? 2 : 1) * (BUTTON_PX + GAP_PX);
  const layouts = [
    { name: "below", width, height: (free - controls - GAP_PX) / 2 },
    { name: "panel", width: width - PANEL_PX - GAP_PX, height: (free - GAP_PX) / 2 },
  ];
  const beside = { name: "beside", width: (width - GAP_PX) / 2, height: free - controls };
  return height < LOW_PX && width > height ? [...layouts, beside] : layouts;
}

class Bars {
  constructor({ bars, width, height }) {
    this.middle = width / 2;
    this.pitch = height / bars;
    this.angles = Array(bars).fill(0);
    this.isTurned = false;
    // The bars overhang the picture's width, so that no corner gives their angle away.
    this.rects = this.angles.map((_, i) =>
      element("rect", { x: -width, y: this.pitch * (i + 0.25), width: 3 * width, height: this.pitch / 2 }));
    const side = this.pitch / 6;
    this.marker = element("rect", { x: this.middle - side / 2, width: side, height: side, fill: "#fff" });
    this.node = element("svg", { viewBox: `0 0 ${width} ${height}` }, ...this.rects, this.marker);
    this.node.onpointerdown = (event) => {
      const box = this.node.getBoundingClientRect();
      const touched = Math.floor((bars * (event.clientY - box.top)) / box.height);
      this.choose(Math.max(0, Math.min(bars - 1, touched)));
    };
    this.choose(0);
  }

  choose(bar) {
    this.current = (bar + this.angles.length) % this.angles.length;
    this.marker.setAttribute("y", this.pitch * (this.current + 0.5 - 1 / 12));
  }

  turn(step) {
    const rounded = Math.round((this.angles[this.current] + step) * 1e6) / 1e6;
    const angle = Math.max(-STEEPEST, Math.min(STEEPEST, rounded));
    this.angles[this.current] = angle;
    this.isTurned = true;
    // Positive is counter-clockwise, and SVG turns clockwise.
    this.rects[this.current].setAttribute("transform", `rotate(${-angle} ${this.middle} ${this.pitch * (this.current + 0.5)})`);
  }
}

class Adjustment {
  constructor(screens) {
    const { settings, page, input, store, texts } = screens;
    Object.assign(this, { screens, settings, page, input, store, texts });
    this.sizing = new Sizing(screens, adjustmentLayouts);
    const [coarse, fine] = settings.steps;
    this.steps = [coarse, fine, -fine, -coarse];
    this.needsTouchHint = isTouch();
  }

  placeholders() {
    return {};
  }

  turn(bars, step) {
    bars.turn(step);
    this.needsTouchHint = false;
    this.page.note({ hint: "" });
  }

  controls(bars, finish) {
    const { keys } = this.settings;
    const turners = this.steps.map((step, i) => {
      const label = `${step > 0 ? "\u21ba" : "\u21bb"} ${Math.abs(step)}\u00b0`;
      return element("button", { class: "turn", onclick: () => this.turn(bars, step) }, label, keyCap(keys[i]));
    });
    const next = element("button", { id: "bar", onclick: () => bars.choose(bars.current + 1) }, this.texts.bar, keyCap("\u2191 \u2193"));
    const done = element("button", { id: "done", class: "main", onclick: finish }, this.texts.done, keyCap("enter"));
    this.input.holdBack([...turners, next, done]);
    return element("div", { class: "controls" }, ...turners, next, done);
  }

  onKey(bars, names, event) {
    const [coarse, fine] = this.steps;
    const size = event.shiftKey ? coarse : fine;
    const byKey = names.map((name) => this.steps[this.settings.keys.indexOf(name)]).find(Boolean);
    const step = byKey ?? { arrowleft: size, arrowright: -size }[names[0]];
    const move = { arrowup: -1, arrowdown: 1 }[names[0]];
    if (!step && !move) return false;
    if (step) this.turn(bars, step);
    else bars.choose(bars.current + move);
    // Enter now means "done" again, and not a button that Tab had reached.
    document.activeElement.blur();
    return true;
  }

  // Resolves with the picture's size once the bars are set, or with null once the picture no longer fits.
  adjust(picture, bars) {
    return this.input.until((done, screen) => {
      let size;
      const finish = () => (bars.isTurned || this.screens.secondThought(this.texts.unturned)) && done(size);
      const pair = element("div", { class: "pair" }, picture, bars.node);
      const whole = element("div", {}, pair, this.controls(bars, finish));
      const arrange = () => {
        const { name } = this.sizing.layout();
        size = { ...this.sizing.apply(picture), bars_beside: name === "beside" };
        bars.node.style.cssText = picture.style.cssText;
        whole.className = `adjustment ${name}`;
      };
      arrange();
      this.page.show(whole);
      this.store.remember({ seen: true });
      if (this.needsTouchHint) this.page.note({ hint: this.texts.touch });
      screen.onKey = (names, event) => this.onKey(bars, names, event);
      screen.onResize = () => (this.sizing.fits() ? arrange() : done(null));
    });
  }

  async trial(picture) {
    const seen_again = Boolean(this.store.current.seen);
    const bars = new Bars(this.settings);
    await picture.decode();
    let shown = 0;
    let size = null;
    while (!size) {
      await this.sizing.makeRoom();
      await present(this.page, lead(this.settings));
      if (!this.sizing.fits()) continue;
      const start = performance.now();
      size = await this.adjust(picture, bars);
      shown += performance.now() - start;
    }
    return { ...size, seen_again, response: bars.angles, rt: shown, shown };
  }
}
