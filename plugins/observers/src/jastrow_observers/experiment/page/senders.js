// Where records go: to jastrow's server, or to JATOS. `send` throws a Refusal where sending again could never help.
"use strict";

const REFUSING_STATUSES = [400, 403, 413];
const SEND_TIMEOUT_MS = 10000;
const COUNTING_TRIES = 5;
const COUNTING_TIMEOUT_MS = 1000;

class Refusal extends Error {}

class ServerSender {
  constructor(settings) {
    this.settings = settings;
    this.link = Object.fromEntries(new URLSearchParams(location.search));
    this.run = null;
  }

  // Returns the session's place in the order of arrival.
  async send({ secret, participant }, records) {
    const response = await fetch("records", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ experiment: this.settings.id, secret, participant, records }),
      signal: AbortSignal.timeout?.(SEND_TIMEOUT_MS),
    });
    if (REFUSING_STATUSES.includes(response.status)) throw new Refusal(response.statusText);
    if (!response.ok) throw new Error(response.statusText);
    return (await response.json()).number;
  }
}

class JatosSender {
  constructor(settings) {
    this.settings = settings;
    this.link = jatos.urlQueryParameters;
    this.run = jatos.studyResultId;
    this.hasSentDesign = false;
  }

  async send({ secret, participant, number }, records) {
    const { format, catch_errors, design } = this.settings;
    const who = { jastrow: format, session: secret, participant, allowed: catch_errors };
    const lines = records.map((record) => ({ ...who, ...record }));
    // An export must say what its codes mean, whichever runs it holds.
    if (!this.hasSentDesign) lines[0].design = design;
    await this.append(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    this.hasSentDesign = true;
    return number ?? this.arrive();
  }

  append(text) {
    return new Promise((resolve, reject) => {
      // jatos.js gives the status as a second argument, which `await` would drop, and none for a run that has ended.
      const fail = (message, status) => {
        const isFinal = REFUSING_STATUSES.includes(status) || /run is invalid/.test(message);
        reject(isFinal ? new Refusal(message) : new Error(message));
      };
      // Its own retries would hide a refusal for seconds.
      const retries = jatos.httpRetry;
      jatos.httpRetry = 0;
      jatos.appendResultData(text).then(resolve, fail);
      jatos.httpRetry = retries;
    });
  }

  // Counts arrivals in the batch session, which refuses the second of two simultaneous changes.
  async arrive() {
    for (let tries = 0; tries < COUNTING_TRIES; tries++) {
      try {
        const number = (jatos.batchSession.get("arrivals") ?? 0) + 1;
        const counted = jatos.batchSession.set("arrivals", number).then(() => number);
        return await Promise.race([counted, pause(COUNTING_TIMEOUT_MS).then(() => number)]);
      } catch {
        await pause(200 * Math.random());
      }
    }
    return Math.random() < 0.5 ? 1 : 2;
  }
}
