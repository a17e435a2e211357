// Drawing on the page. Text is only ever set as text.
"use strict";

const SVG_TAGS = ["svg", "rect"];
const KEY_LABELS = { arrowleft: "\u2190", arrowright: "\u2192", arrowup: "\u2191", arrowdown: "\u2193", " ": "space" };

const frame = () => new Promise(requestAnimationFrame);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const never = () => new Promise(() => {});
const fill = (text, values) => text.replace(/\{([\w[\]]+)\}/g, (whole, name) => values[name] ?? whole);
const keyLabel = (key) => (KEY_LABELS[key] ?? key).toUpperCase();
const isTouch = () => matchMedia("(pointer: coarse)").matches;

function element(tag, properties = {}, ...children) {
  const space = SVG_TAGS.includes(tag) ? "2000/svg" : "1999/xhtml";
  const node = document.createElementNS(`http://www.w3.org/${space}`, tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const paragraph = (text, properties = {}) => element("p", properties, text);
const row = (...children) => element("div", { class: "row" }, ...children);
const keyCap = (key) => (key ? element("kbd", {}, keyLabel(key)) : "");

class Page {
  constructor() {
    this.root = document.body;
    // One line at the foot: a hint, or else a lost connection, or else the progress.
    this.foot = element("div", { id: "foot", role: "status" });
    this.notes = { hint: "", connection: "", progress: "" };
    this.isStopped = false;
  }

  // Draws a screen that takes input.
  show(...nodes) {
    this.showAlone(...nodes, this.foot);
    this.note({ hint: "" });
  }

  // Draws with nothing else in view.
  showAlone(...nodes) {
    if (this.isStopped) return;
    this.root.replaceChildren(...nodes);
    scrollTo(0, 0);
  }

  say(...nodes) {
    this.show(element("div", { class: "sheet" }, ...nodes));
  }

  note(changes) {
    const { hint, connection, progress } = Object.assign(this.notes, changes);
    this.foot.textContent = hint || connection || progress;
    this.foot.className = hint || connection ? "urgent" : "";
  }

  // Nothing is drawn after this.
  stop(text) {
    if (this.isStopped) return;
    this.isStopped = true;
    document.body.replaceChildren(element("div", { class: "sheet" }, paragraph(text, { id: "stopped", role: "alert" })));
  }
}
