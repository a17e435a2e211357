// What participants see. Each screen draws into `root` and resolves with its record. Text is only ever set as text.
"use strict";

const CARD_MM = 53.98; // The short side, which fits on a phone.
const frame = () => new Promise(requestAnimationFrame);
const fill = (text, values) => text.replace(/\{([\w[\]]+)\}/g, (whole, name) => values[name] ?? whole);

function element(tag, properties = {}, ...children) {
  const node = document.createElementNS(`http://www.w3.org/${["svg", "rect"].includes(tag) ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

// Resolves with what `listen` passes to its `done`. Keys are heard only until then.
function until(listen) {
  return new Promise((resolve) => {
    const stop = new AbortController();
    const onKey = (handle) =>
      addEventListener("keydown", (event) => {
        if (!event.ctrlKey && !event.metaKey && !event.altKey && handle(event.key.toLowerCase(), event)) event.preventDefault();
      }, { signal: stop.signal });
    listen((value) => { stop.abort(); resolve(value); }, onKey);
  });
}

class Screens {
  constructor(settings, store, pictures) {
    Object.assign(this, { settings, store, pictures, texts: settings.texts });
  }

  // Responses 0 and 1 from left to right.
  get sides() {
    return this.settings.counterbalance && this.store.state.number % 2 === 0 ? [1, 0] : [0, 1];
  }

  message(root, text, { button = this.texts.next, wait = 0, extras = [] } = {}) {
    return until((done) => {
      const next = element("button", { id: "next", onclick: () => done(null) }, button);
      next.disabled = wait > 0;
      setTimeout(() => { next.disabled = false; }, wait);
      root.replaceChildren(element("p", {}, text), ...extras, next);
    });
  }

  instructions(root) {
    const { instructions, keys, choices } = this.settings;
    const names = keys.map((key) => key.toUpperCase());
    const values = { left: choices?.[this.sides[0]], right: choices?.[this.sides[1]], left_key: names[0], right_key: names[1] };
    names.forEach((name, i) => { values[`keys[${i}]`] = name; });
    return this.message(root, fill(instructions, values));
  }

  async questions(root) {
    const fields = Object.entries(this.settings.questions).map(([name, text]) => [name, text, element("input", { maxlength: 500 })]);
    await this.message(root, "", { extras: fields.map(([, text, input]) => element("label", {}, text, input)) });
    return { kind: "answers", answers: Object.fromEntries(fields.map(([name, , input]) => [name, input.value.trim()])) };
  }

  async calibration(root) {
    const card = element("div", { class: "card", style: "height: 204px" });
    const slider = element("input", { type: "range", min: 100, max: 440, value: 204, oninput: () => { card.style.height = `${slider.value}px`; } });
    // Its slot has a fixed height, so that the slider stays under the finger.
    const slot = element("div", { style: "height: 440px" }, card);
    await this.message(root, fill(this.texts.card, this.settings), { extras: [slider, slot] });
    this.store.keep({ px_per_mm: slider.value / CARD_MM });
    return { kind: "calibration", px_per_mm: this.store.state.px_per_mm };
  }

  // The calibrated size, or else whole device pixels for each image pixel; smaller only where that does not fit.
  picture(name, roomAbove) {
    const { width, height, millimetres } = this.settings;
    const ratio = devicePixelRatio;
    const room = Math.min(document.documentElement.clientWidth, (roomAbove * width) / height);
    const whole = Math.min(Math.max(1, Math.round(ratio)), Math.floor((room * ratio) / width));
    const wanted = millimetres ? millimetres * this.store.state.px_per_mm : (Math.max(1, whole) * width) / ratio;
    const shown = Math.min(wanted, room);
    const picture = this.pictures.get(name);
    picture.className = "picture";
    // Dropping pixels would alias fine detail, so only an image that has to shrink is smoothed.
    picture.style = `width: ${shown}px; height: ${(shown * height) / width}px; ${shown * ratio < width - 0.5 ? "image-rendering: auto" : ""}`;
    return [picture, { image: name, width_px: shown, pixel_ratio: ratio }];
  }

  // Shows each [node, ms] in turn, from frame to frame, and returns how long each was really there.
  async present(root, sequence) {
    const durations = [];
    let now = await frame();
    let period = 1000 / 60;
    for (const [node, ms] of sequence) {
      const start = now;
      if (ms > 0) root.replaceChildren(node);
      while (ms > 0 && (now === start || now - start < ms - period / 2)) {
        const before = now;
        now = await frame();
        period = Math.min(period, now - before);
      }
      durations.push(now - start);
    }
    root.replaceChildren();
    return durations;
  }

  noise(picture) {
    const canvas = element("canvas", { class: "picture", style: picture.style.cssText, width: 64, height: 64 });
    const data = new ImageData(64, 64);
    data.data.forEach((_, i) => { data.data[i] = i % 4 === 3 ? 255 : Math.random() * 256; });
    canvas.getContext("2d").putImageData(data, 0, 0);
    return canvas;
  }

  answer(root, ...above) {
    const { choices, keys, timeout } = this.settings;
    const start = performance.now();
    return until((done, onKey) => {
      const give = (response, event) => done({ response, rt: event ? Math.max(0, event.timeStamp - start) : null, swapped: this.sides[0] === 1 });
      const buttons = this.sides.map((response, side) =>
        element("button", { onpointerdown: (event) => give(response, event) }, choices[response], element("kbd", {}, keys[side])));
      root.replaceChildren(...above, element("div", { class: "row choices" }, ...buttons));
      onKey((key, event) => keys.includes(key) && (event.repeat || give(this.sides[keys.indexOf(key)], event), true));
      if (timeout && !above.length) setTimeout(() => give(null), timeout);
    });
  }

  lead() {
    return [["", this.settings.gap], [element("div", { class: "cross" }, "+"), this.settings.fixation]];
  }

  async choice(root, name) {
    const { duration, mask } = this.settings;
    const [picture, facts] = this.picture(name, innerHeight);
    await picture.decode();
    const [, , shown] = await this.present(root, [...this.lead(), [picture, duration], [mask && this.noise(picture), mask]]);
    return { ...facts, shown, ...(await this.answer(root)) };
  }

  async catchTrial(root, expected) {
    await this.present(root, this.lead());
    const text = element("p", {}, fill(this.texts.catch, { answer: this.settings.choices[expected] }));
    return { kind: "catch", expected, ...(await this.answer(root, text)) };
  }

  async adjustment(root, name) {
    const { bars, keys, steps: [coarse, fine], width, height } = this.settings;
    const [picture, facts] = this.picture(name, (innerHeight - 150) / 2);
    await picture.decode();
    await this.present(root, this.lead());
    const angles = Array(bars).fill(0);
    const pitch = height / bars;
    // The bars overhang the picture's width, so that no corner gives their angle away.
    const rects = angles.map((_, i) => element("rect", { x: -width, y: pitch * (i + 0.25), width: 3 * width, height: pitch / 2, onpointerdown: () => choose(i) }));
    const marker = element("rect", { x: width / 2 - pitch / 12, width: pitch / 6, height: pitch / 6, fill: "#fff" });
    let current = 0;
    const choose = (bar) => {
      current = (bar + bars) % bars;
      marker.setAttribute("y", pitch * (current + 0.5 - 1 / 12));
    };
    const turn = (step) => {
      angles[current] = Math.max(-45, Math.min(45, Math.round((angles[current] + step) * 1e6) / 1e6));
      // Positive is counter-clockwise, and SVG turns clockwise.
      rects[current].setAttribute("transform", `rotate(${-angles[current]} ${width / 2} ${pitch * (current + 0.5)})`);
    };
    choose(0);
    const start = performance.now();
    const turns = [coarse, fine, -fine, -coarse];
    return until((done, onKey) => {
      const finish = () => done({ ...facts, response: angles, rt: performance.now() - start, shown: performance.now() - start });
      const buttons = turns.map((step, i) =>
        element("button", { class: "turn", onclick: () => turn(step) }, `${step > 0 ? "\u21ba" : "\u21bb"} ${Math.abs(step)}\u00b0`, element("kbd", {}, keys[i])));
      root.replaceChildren(
        picture,
        element("svg", { viewBox: `0 0 ${width} ${height}`, style: picture.style.cssText }, ...rects, marker),
        element("div", { class: "row" }, ...buttons,
          element("button", { id: "bar", onclick: () => choose(current + 1) }, this.texts.bar, element("kbd", {}, "\u2191 \u2193")),
          element("button", { id: "done", onclick: finish }, this.texts.done, element("kbd", {}, "enter"))));
      onKey((key, event) => {
        if (keys.includes(key)) turn(turns[keys.indexOf(key)]);
        else if (key === "arrowup" || key === "arrowdown") choose(current + (key === "arrowup" ? -1 : 1));
        else if (key !== "enter") return false;
        else if (!event.repeat) finish();
        return true;
      });
    });
  }
}
