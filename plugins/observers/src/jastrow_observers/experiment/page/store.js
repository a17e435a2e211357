// Keeps a participant's place and unsent records in the browser, and sends each until it is acknowledged.
"use strict";

const RECORDS_AT_ONCE = 20;
const RETRY_MS = 1000;

const randomHex = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");

class Store {
  constructor(settings, page, sender) {
    Object.assign(this, { page, sender, texts: settings.texts });
    const id = (sender.link[settings.id_parameter] || "").replace(/[\x00-\x1f]/g, "").trim().slice(0, 100);
    this.key = JSON.stringify(["jastrow", settings.id, id]);
    this.tab = randomHex(8);
    this.sending = Promise.resolve();
    this.state = this.stored();
    // With no id, whoever opens the page next may be another person.
    const isSameRun = Boolean(sender.run) && this.state?.run === sender.run;
    this.mayBeShared = !id && !isSameRun;
    if (!this.state || (this.mayBeShared && this.state.finished)) this.state = Store.fresh(id);
    this.state.tab = this.tab;
    this.write();
    addEventListener("storage", () => this.isOurs());
  }

  static fresh(id) {
    return { secret: randomHex(16), participant: id || `anonymous-${randomHex(4)}`, step: 0, unsent: [] };
  }

  beginAfresh() {
    this.state = { ...Store.fresh(), tab: this.tab };
    this.write();
  }

  stored() {
    try {
      return JSON.parse(localStorage.getItem(this.key));
    } catch {
      return null;
    }
  }

  write() {
    try {
      localStorage.setItem(this.key, JSON.stringify(this.state));
    } catch {
      this.page.stop(this.texts.no_storage);
    }
  }

  // Two tabs would overwrite each other's place, so the older one stops.
  isOurs() {
    const isOurs = (this.stored()?.tab ?? this.tab) === this.tab;
    if (!isOurs && !this.state.finished) this.page.stop(this.texts.other_tab);
    return isOurs;
  }

  keep(changes) {
    Object.assign(this.state, changes);
    if (this.isOurs() && !this.page.isStopped) this.write();
  }

  // What is known of the step under way, which a reload must not forget.
  get current() {
    return this.state.current ?? {};
  }

  remember(facts) {
    this.keep({ current: { ...this.current, ...facts } });
  }

  // The place and the record are kept in one write, so a reload neither repeats a step nor skips one.
  finish(step, record) {
    const unsent = record ? [...this.state.unsent, { step, ...record }] : this.state.unsent;
    this.keep({ step: step + 1, current: {}, unsent });
    this.flush();
  }

  // Resolves when everything so far is stored.
  flush() {
    this.sending = this.sending.then(async () => {
      while (this.state.unsent.length) await this.sendSome();
    });
    return this.sending;
  }

  async sendSome() {
    if (!this.isOurs()) await never();
    const records = this.state.unsent.slice(0, this.state.unsent[0].answers ? 1 : RECORDS_AT_ONCE);
    try {
      const number = await this.sender.send(this.state, records);
      this.keep({ number, unsent: this.state.unsent.slice(records.length) });
      this.page.note({ connection: "" });
    } catch (error) {
      if (error instanceof Refusal) {
        this.page.stop(this.texts.refused);
        await never();
      }
      this.page.note({ connection: this.texts.offline });
      await pause(RETRY_MS);
    }
  }
}
