// Trials that show a picture for a set time and then ask: a choice of two or of several, or a rating.
"use strict";

const MASK_SIDE = 64;
const FOCUS_STEPS = { arrowleft: -1, arrowup: -1, arrowright: 1, arrowdown: 1 };

// Shows each { node, ms, onFrame } in turn, from frame to frame, and returns how long each was really there.
async function present(page, sequence) {
  const durations = [];
  let now = await frame();
  let period = 1000 / 60;
  for (const { node = "", ms, onFrame } of sequence) {
    const start = now;
    if (ms > 0) page.showAlone(node);
    while (ms > 0 && (now === start || now - start < ms - period / 2)) {
      onFrame?.(start);
      const before = now;
      now = await frame();
      period = Math.min(period, now - before);
    }
    durations.push(now - start);
  }
  page.showAlone();
  return durations;
}

const lead = ({ gap, fixation }) => [{ ms: gap }, { node: element("div", { class: "cross" }, "+"), ms: fixation }];

function noise(picture) {
  const canvas = element("canvas", { class: "picture", style: picture.style.cssText, width: MASK_SIDE, height: MASK_SIDE });
  const pixels = new ImageData(MASK_SIDE, MASK_SIDE);
  pixels.data.forEach((_, i) => { pixels.data[i] = i % 4 === 3 ? 255 : Math.random() * 256; });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// The answer that a key gives. The side arrows answer a choice of two as well.
function answerOf(names, answers, look) {
  const byKey = names.map((name) => answers.find(({ key }) => key === name)).find(Boolean);
  const side = look === "choice" ? ["arrowleft", "arrowright"].indexOf(names[0]) : -1;
  return byKey ?? answers[side];
}

function moveFocus(buttons, step) {
  const place = buttons.indexOf(document.activeElement);
  const first = step > 0 ? 0 : -1;
  buttons.at(place < 0 ? first : (place + step) % buttons.length).focus();
}

class Glimpse {
  constructor(screens) {
    const { settings, page, input, store, texts } = screens;
    Object.assign(this, { settings, page, input, store, texts });
    this.sizing = new Sizing(screens, (view) => [{ name: "alone", ...view }]);
  }

  get isSwapped() {
    return this.settings.task === "choice" && this.settings.counterbalance && this.store.state.number % 2 === 0;
  }

  // The answers from left to right, each as { response, label, key }. The keys stay put when the sides are swapped.
  get answers() {
    const { answers, keys } = this.settings;
    const ordered = this.isSwapped ? [...answers].reverse() : answers;
    return ordered.map((answer, i) => ({ ...answer, key: keys[i] }));
  }

  placeholders() {
    const [left, right] = this.answers;
    return { left: left.label, right: right.label, left_key: keyLabel(left.key ?? ""), right_key: keyLabel(right.key ?? "") };
  }

  // Resolves with the response and its time from now.
  ask({ answers, look, text, ends, timeout }) {
    const start = performance.now();
    return this.input.until((done, screen) => {
      const give = ({ response }, time) => done({ response, rt: Math.max(0, time - start) });
      const buttons = answers.map((answer) =>
        element("button", { onclick: (event) => give(answer, this.input.timeOf(event)) },
          answer.label, answer.key === answer.label ? "" : keyCap(answer.key)));
      const legend = ends ? element("div", { class: "ends" }, ...ends.map((end) => element("span", {}, end))) : "";
      this.page.say(text ? paragraph(text) : "", element("div", { class: `choices ${look}` }, ...buttons), legend);
      screen.onKey = (names, event) => {
        const answer = answerOf(names, answers, look);
        const step = FOCUS_STEPS[names[0]];
        if (answer && !event.repeat) give(answer, event.timeStamp);
        else if (step && !answer) moveFocus(buttons, step);
        return Boolean(answer || step);
      };
      if (timeout) setTimeout(() => done({ response: null, rt: null }), timeout);
    });
  }

  askTask(text, timeout) {
    const { task, ends } = this.settings;
    return this.ask({ answers: this.answers, look: task, text, ends, timeout });
  }

  async askConfidence() {
    this.page.showAlone();
    await this.input.settled();
    const { confidence, unsure, sure } = this.texts;
    const points = Array.from({ length: this.settings.confidence }, (_, i) => i + 1);
    const answers = points.map((point) => ({ response: point, label: `${point}`, key: `${point}` }));
    const { response } = await this.ask({ answers, look: "rating", text: confidence, ends: [unsure, sure] });
    return response;
  }

  // Shows the picture, and returns what happened meanwhile.
  async flash(picture) {
    const { duration, mask, task } = this.settings;
    const facts = { ...this.sizing.apply(picture), seen_again: Boolean(this.store.current.seen) };
    let onset = null;
    const press = (time, answer) => {
      if (onset === null || time < onset || "early_rt" in facts) return;
      Object.assign(facts, { early_rt: time - onset, early_response: answer?.response });
    };
    this.input.overhear({
      onTap: (event) => press(event.timeStamp),
      onKey: (names, event) => {
        const answer = answerOf(names, this.answers, task);
        if (answer && !event.repeat) press(event.timeStamp, answer);
        return Boolean(answer);
      },
    });
    const onFrame = (start) => {
      if (onset === null) this.store.remember({ seen: true });
      onset = start;
      if (!this.sizing.holds(facts)) facts.wrong_size = true;
    };
    // A hidden page draws no frames.
    const onHide = () => { if (onset !== null) facts.hidden = true; };
    document.addEventListener("visibilitychange", onHide);
    const sequence = [...lead(this.settings), { node: picture, ms: duration, onFrame }, { node: mask && noise(picture), ms: mask }];
    const [, , shown] = await present(this.page, sequence);
    document.removeEventListener("visibilitychange", onHide);
    return { ...facts, shown };
  }

  async firstAnswer(picture) {
    await picture.decode();
    await this.sizing.makeRoom();
    const facts = await this.flash(picture);
    const asking = this.askTask(this.settings.prompt, this.settings.timeout);
    if ("early_rt" in facts) this.page.note({ hint: this.texts.early });
    return { ...facts, ...(await asking), swapped: this.isSwapped };
  }

  async trial(picture) {
    const answered = this.store.current.answered ?? (await this.firstAnswer(picture));
    if (!this.settings.confidence || answered.response === null) return answered;
    this.store.remember({ answered });
    return { ...answered, confidence: await this.askConfidence() };
  }

  async catchTrial(number) {
    const { answers } = this.settings;
    const { response: expected, label } = answers[number % answers.length];
    await present(this.page, lead(this.settings));
    await this.input.settled();
    const answered = await this.askTask(fill(this.texts.catch, { answer: label }));
    return { kind: "catch", expected, ...answered, swapped: this.isSwapped };
  }
}
