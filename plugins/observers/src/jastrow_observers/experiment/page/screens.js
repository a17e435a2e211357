// The screens around the trials. Each resolves with its record, or with null.
"use strict";

const CARD_MM = 53.98; // The short side, which fits on a phone.
const CARD_PX = { min: 100, max: 440, value: 204 };
const TICK_MS = 100;

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

class Screens {
  constructor(settings, page, input, store) {
    Object.assign(this, { settings, page, input, store, texts: settings.texts });
  }

  // `labels` has each button's text by its id, the main one first. `choose` is called with the id.
  buttons(labels, choose) {
    const buttons = Object.entries(labels).map(([id, label]) => element("button", { id, onclick: () => choose(id) }, label));
    buttons[0]?.classList.add("main");
    this.input.holdBack(buttons);
    return row(...buttons);
  }

  ask(text, labels) {
    return this.input.until((done) => this.page.say(paragraph(text), this.buttons(labels, done)));
  }

  async message(text) {
    await this.ask(text, { next: this.texts.next });
    return null;
  }

  // For a screen that is about to be left as it was found: false at first, with a hint, and then true.
  secondThought(hint) {
    if (this.page.notes.hint === hint) return true;
    this.page.note({ hint });
    this.input.spend();
    return false;
  }

  async consent() {
    const { agree, decline, declined, back } = this.texts;
    while ((await this.ask(this.settings.consent, { next: agree, decline })) === "decline") {
      await this.ask(declined, { back });
    }
    return { kind: "consent" };
  }

  async questions() {
    const questions = Object.entries(this.settings.questions);
    const fields = questions.map(() => element("input", { maxlength: 500, autocomplete: "off" }));
    await this.input.until((done, screen) => {
      const labels = questions.map(([, text], i) => element("label", {}, text, fields[i]));
      this.page.say(...labels, this.buttons({ next: this.texts.next }, done));
      fields[0].focus();
      screen.onKey = ([key], event) => {
        const place = fields.indexOf(event.target);
        if (key !== "enter" || event.repeat || place < 0 || place === fields.length - 1) return false;
        fields[place + 1].focus();
        this.input.spend();
        return true;
      };
    });
    const answers = questions.map(([name], i) => [name, fields[i].value.trim()]);
    return { kind: "answers", answers: Object.fromEntries(answers) };
  }

  async calibration() {
    const card = element("div", { class: "card", style: `height: ${CARD_PX.value}px` });
    const slider = element("input", { type: "range", ...CARD_PX });
    let isMoved = false;
    slider.oninput = () => {
      isMoved = true;
      card.style.height = `${slider.value}px`;
    };
    await this.input.until((done) => {
      const finish = () => (isMoved || this.secondThought(this.texts.card_unmoved)) && done();
      const text = paragraph(fill(this.texts.card, this.settings));
      const controls = element("div", { class: "sheet" }, text, slider, this.buttons({ next: this.texts.next }, finish));
      // Its slot has a fixed height, so that the slider stays under the finger.
      const slot = element("div", { style: `height: ${CARD_PX.max}px` }, card);
      this.page.show(element("div", { class: "calibration" }, controls, slot));
      slider.focus({ preventScroll: true });
    });
    const px_per_mm = slider.value / CARD_MM;
    this.store.keep({ px_per_mm, pixel_ratio: devicePixelRatio, distance: this.settings.distance });
    return { kind: "calibration", px_per_mm };
  }

  async instructions(values) {
    const { instructions, touch_instructions } = this.settings;
    return this.message(fill(isTouch() ? touch_instructions : instructions, values));
  }

  async rest() {
    const end = this.store.current.restEnds ?? Date.now() + 1000 * this.settings.rest;
    this.store.remember({ restEnds: end });
    const secondsLeft = () => Math.ceil((end - Date.now()) / 1000);
    if (secondsLeft() > 0) {
      const countdown = paragraph("", { id: "countdown" });
      this.page.say(paragraph(this.texts.rest), countdown);
      while (secondsLeft() > 0) {
        countdown.textContent = fill(this.texts.countdown, { time: clock(secondsLeft()) });
        await pause(TICK_MS);
      }
    }
    return this.message(this.texts.rest);
  }

  async saving() {
    this.page.say(paragraph(this.texts.saving));
    await this.store.flush();
  }

  async farewell() {
    const { completion, debriefing } = this.settings;
    this.page.note({ progress: "" });
    await this.saving();
    this.store.keep({ finished: true });
    const text = paragraph(debriefing, { id: "end" });
    if (window.jatos) {
      await this.input.until((done) => this.page.say(text, this.buttons({ finish: this.texts.finish }, done)));
      return completion ? jatos.endStudyAndRedirect(completion) : jatos.endStudy();
    }
    this.page.say(text, completion ? element("a", { class: "button main", href: completion }, this.texts.finish) : "");
    await this.input.settled();
    this.input.overhear({});
  }
}
