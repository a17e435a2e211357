// Keeps a participant's place and unsent records in the browser, and sends each until it is acknowledged.
"use strict";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const randomHex = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");

class Store {
  constructor(settings) {
    this.settings = settings;
    const link = window.jatos ? jatos.urlQueryParameters : Object.fromEntries(new URLSearchParams(location.search));
    const id = (link[settings.id_parameter] || "").replace(/[\x00-\x1f]/g, "").trim().slice(0, 100);
    this.key = JSON.stringify(["jastrow", settings.id, id, window.jatos?.studyResultId]);
    this.state = JSON.parse(localStorage.getItem(this.key));
    // With no id, whoever opens the page next may be another person.
    this.mayBeShared = !id && !window.jatos;
    if (!this.state || (this.mayBeShared && this.state.finished)) this.begin(id);
    // Two tabs would overwrite each other's place, so the older one stops.
    addEventListener("storage", (event) => event.key === this.key && location.replace("about:blank"));
    this.sending = Promise.resolve();
  }

  begin(id) {
    this.state = { secret: randomHex(16), participant: id || `anonymous-${randomHex(4)}`, step: 0, unsent: [] };
    this.keep({});
  }

  keep(changes) {
    localStorage.setItem(this.key, JSON.stringify(Object.assign(this.state, changes)));
  }

  // The place and the record are kept in one write, so a reload neither repeats a step nor skips one.
  finish(step, record) {
    this.keep({ step: step + 1, unsent: record ? [...this.state.unsent, { step, ...record }] : this.state.unsent });
    this.flush();
  }

  // Resolves when everything so far is stored.
  flush() {
    this.sending = this.sending.then(async () => {
      while (this.state.unsent.length) {
        const records = this.state.unsent.slice(0, this.state.unsent[0].answers ? 1 : 20);
        try {
          const number = await (window.jatos ? this.toJatos(records) : this.toServer(records));
          this.keep({ number, unsent: this.state.unsent.slice(records.length) });
        } catch {
          await pause(1000);
        }
      }
    });
    return this.sending;
  }

  async toServer(records) {
    const response = await fetch("records", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ secret: this.state.secret, participant: this.state.participant, records }),
      signal: AbortSignal.timeout?.(10000),
    });
    // Sending it again could never help, so the participant must not go on.
    if (response.status === 400) document.body.replaceChildren(this.settings.texts.refused);
    if (!response.ok) throw new Error(response.statusText);
    return (await response.json()).number;
  }

  async toJatos(records) {
    const who = { jastrow: this.settings.format, session: this.state.secret, participant: this.state.participant };
    const lines = records.map((record) => JSON.stringify({ ...who, allowed: this.settings.catch_errors, ...record }));
    await jatos.appendResultData(lines.join("\n") + "\n");
    return Number(jatos.studyResultId);
  }
}
