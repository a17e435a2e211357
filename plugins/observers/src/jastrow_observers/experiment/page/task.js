// The order of screens, run by jsPsych. It follows from the session's secret, so a reload finds the same one.
"use strict";

class ScreenPlugin {
  static info = {
    name: "jastrow-screen",
    version: "1.0.0",
    parameters: { show: { type: jsPsychModule.ParameterType.FUNCTION, default: undefined } },
    data: {},
  };

  async trial(root, trial) {
    await trial.show(root);
    return {};
  }
}

function plan(jsPsych, settings, screens, store) {
  const { shuffle, randomInt, setSeed } = jsPsych.randomization;
  setSeed(store.state.secret);
  const trial = (kind) => (name) => async (root) => ({ kind, ...(await screens[settings.task](root, name)) });
  const say = (text, options) => (root) => screens.message(root, text, options);
  const rounds = (count) => Array.from({ length: count }, () => shuffle(settings.images)).flat();

  const practice = rounds(Math.ceil(settings.practice / settings.images.length)).slice(0, settings.practice);
  const trials = shuffle(rounds(settings.repeats)).map(trial("trial"));
  for (let i = 0; i < settings.catch_trials; i++) {
    trials.splice(randomInt(1, trials.length), 0, (root) => screens.catchTrial(root, i % 2));
  }
  const edge = (block) => Math.round((block * trials.length) / settings.blocks);
  const blocks = Array.from({ length: settings.blocks }, (_, i) => [
    i > 0 && say(settings.texts.rest, { wait: 1000 * settings.rest }),
    ...trials.slice(edge(i), edge(i + 1)),
  ]);
  return [
    (root) => say(settings.consent, { button: settings.texts.agree })(root).then(() => ({ kind: "consent" })),
    Object.keys(settings.questions).length && ((root) => screens.questions(root)),
    settings.millimetres && ((root) => screens.calibration(root)),
    async (root) => {
      // The sides depend on the number that the server gives this session.
      root.replaceChildren(element("p", {}, settings.texts.saving));
      await store.flush();
      return screens.instructions(root);
    },
    ...(practice.length ? [say(settings.texts.practice), ...practice.map(trial("practice")), say(settings.texts.begin)] : []),
    ...blocks.flat(),
    async () => ({ kind: "end" }),
  ].filter(Boolean);
}

async function loadPictures(names) {
  const load = async (name) => {
    const response = await fetch(`images/${name}.png`);
    if (!response.ok) throw new Error(response.statusText);
    const picture = element("img", { src: URL.createObjectURL(await response.blob()), alt: "", "data-name": name });
    return [name, picture];
  };
  const loaded = [];
  for (let i = 0; i < names.length; i += 50) loaded.push(...(await Promise.all(names.slice(i, i + 50).map(load))));
  return new Map(loaded);
}

async function leave(root, settings, store) {
  root.replaceChildren(element("p", {}, settings.texts.saving));
  await store.flush();
  store.keep({ finished: true });
  root.replaceChildren(element("p", { id: "end" }, settings.debriefing));
  if (window.jatos) {
    const end = () => (settings.completion ? jatos.endStudyAndRedirect(settings.completion) : jatos.endStudy());
    root.append(element("button", { onclick: end }, settings.texts.finish));
  } else if (settings.completion) {
    root.append(element("a", { class: "button", href: settings.completion }, settings.texts.finish));
  }
}

async function main() {
  const settings = await (await fetch("settings.json", { cache: "no-cache" })).json();
  document.body.style.background = `rgb(${Array(3).fill(settings.background)})`;
  const store = new Store(settings);
  store.flush();
  addEventListener("beforeunload", (event) => store.state.unsent.length && event.preventDefault());
  document.body.replaceChildren(element("p", {}, settings.texts.loading));
  const pictures = await loadPictures(settings.images).catch(() => null);
  if (!pictures) return document.body.replaceChildren(element("p", {}, settings.texts.load_failed));

  if (store.mayBeShared && store.state.step > 0) {
    const afresh = await until((done) => {
      const buttons = [["next", false], ["afresh", true]].map(([id, value]) => element("button", { id, onclick: () => done(value) }, settings.texts[id]));
      document.body.replaceChildren(element("div", { class: "jspsych-content" }, element("p", {}, settings.texts.resume), ...buttons));
    });
    if (afresh) await store.flush().then(() => store.begin());
  }
  document.body.replaceChildren();
  const jsPsych = initJsPsych();
  const steps = plan(jsPsych, settings, new Screens(settings, store, pictures), store);
  const timeline = steps.map((show, step) => ({ type: ScreenPlugin, show: async (root) => store.finish(step, await show(root)) }));
  await jsPsych.run([...timeline.slice(store.state.step), { type: ScreenPlugin, show: (root) => leave(root, settings, store).then(() => new Promise(() => {})) }]);
}

if (window.jatos) jatos.onLoad(main);
else addEventListener("DOMContentLoaded", main);
