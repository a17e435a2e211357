// The order of screens, run by jsPsych. It follows from the session's secret, so a reload finds the same one.
"use strict";

const PICTURES_AT_ONCE = 50;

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

// The session's steps: functions that each run a screen and resolve with its record, or with null.
function plan(jsPsych, screens, pictures) {
  const { settings, store, page, texts } = screens;
  const { shuffle, randomInt, setSeed } = jsPsych.randomization;
  setSeed(store.state.secret);
  const task = settings.task === "adjustment" ? new Adjustment(screens) : new Glimpse(screens);
  const trial = (kind) => (image) => async () => ({ kind, image, ...(await task.trial(pictures.get(image))) });
  const rounds = (count) => Array.from({ length: count }, () => shuffle(settings.images)).flat();
  const numbered = (steps) => steps.map((step, i) => () => {
    page.note({ progress: fill(texts.progress, { trial: i + 1, trials: steps.length }) });
    return step();
  });
  const say = (text) => () => {
    page.note({ progress: "" });
    return screens.message(text);
  };

  const practiceImages = rounds(Math.ceil(settings.practice / settings.images.length)).slice(0, settings.practice);
  const practice = numbered(practiceImages.map(trial("practice")));
  const unnumbered = shuffle(rounds(settings.repeats)).map(trial("trial"));
  for (let i = 0; i < settings.catch_trials; i++) {
    unnumbered.splice(randomInt(1, unnumbered.length), 0, () => task.catchTrial(i));
  }
  const trials = numbered(unnumbered);
  const edge = (block) => Math.round((block * trials.length) / settings.blocks);
  const blocks = Array.from({ length: settings.blocks }, (_, i) => [
    i > 0 && (() => screens.rest()),
    ...trials.slice(edge(i), edge(i + 1)),
  ]);
  const instructions = async () => {
    // The sides depend on the number that this session is given when its first record is stored.
    await screens.saving();
    const keys = settings.keys.map((key, i) => [`keys[${i}]`, keyLabel(key)]);
    return screens.instructions({ ...Object.fromEntries(keys), ...task.placeholders() });
  };
  return [
    () => screens.consent(),
    Object.keys(settings.questions).length && (() => screens.questions()),
    settings.degrees && (() => screens.calibration()),
    instructions,
    ...(practice.length ? [say(texts.practice), ...practice, say(texts.begin)] : []),
    ...blocks.flat(),
    async () => ({ kind: "end" }),
  ].filter(Boolean);
}

async function loadPictures(names) {
  const load = async (name) => {
    const response = await fetch(`images/${name}.png`);
    if (!response.ok) throw new Error(response.statusText);
    const src = URL.createObjectURL(await response.blob());
    return [name, element("img", { src, class: "picture", alt: "", draggable: false, "data-name": name })];
  };
  const loaded = [];
  for (let i = 0; i < names.length; i += PICTURES_AT_ONCE) {
    loaded.push(...(await Promise.all(names.slice(i, i + PICTURES_AT_ONCE).map(load))));
  }
  return new Map(loaded);
}

async function askWhoseSession(screens) {
  const { store, texts } = screens;
  if ((await screens.ask(texts.resume, { next: texts.next, afresh: texts.afresh })) === "next") return;
  await screens.saving();
  store.beginAfresh();
}

async function run(screens, pictures) {
  const { page, store } = screens;
  const jsPsych = initJsPsych();
  const node = (action) => ({
    type: ScreenPlugin,
    show: (root) => {
      page.root = root;
      return action();
    },
  });
  const timeline = plan(jsPsych, screens, pictures).map((show, step) => node(async () => {
    const record = await show();
    // A trial can time out behind the message that stopped the study.
    if (page.isStopped) await never();
    store.finish(step, record);
  }));
  page.showAlone();
  await jsPsych.run([...timeline.slice(store.state.step), node(() => screens.farewell().then(never))]);
}

async function main() {
  const page = new Page();
  const settings = await fetch("settings.json", { cache: "no-cache" }).then((response) => response.json()).catch(() => null);
  if (!settings) return page.stop("The study could not be loaded. Check your connection, and reload this page.");
  document.documentElement.style.background = `rgb(${Array(3).fill(settings.background)})`;
  const sender = window.jatos ? new JatosSender(settings) : new ServerSender(settings);
  const store = new Store(settings, page, sender);
  if (page.isStopped) return;
  store.flush();
  addEventListener("beforeunload", (event) => store.state.unsent.length && !page.isStopped && event.preventDefault());
  page.say(paragraph(settings.texts.loading));
  const pictures = await loadPictures(settings.images).catch(() => null);
  if (!pictures) return page.stop(settings.texts.load_failed);

  const screens = new Screens(settings, page, new Input(page, settings.echo), store);
  if (store.mayBeShared && store.state.step > 0) await askWhoseSession(screens);
  store.keep({ run: sender.run });
  if (!page.isStopped) await run(screens, pictures);
}

if (window.jatos) jatos.onLoad(main);
else addEventListener("DOMContentLoaded", main);
