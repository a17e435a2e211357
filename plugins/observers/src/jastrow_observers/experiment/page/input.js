// Keys and taps. An action belongs to the screen on which it began, and acts on no other.
"use strict";

const SAME_PLACE_PX = 60;
const CONFIRMING_KEYS = ["enter", " "];

const isTextField = (node) => node.matches?.("input:not([type=range])");

// The character typed. Where a layout has no Latin letter or digit there, also the one that a US keyboard has.
function keyNames(event) {
  const typed = (event.key ?? "").toLowerCase();
  const place = /^(?:Key|Digit|Numpad)(\w)$/.exec(event.code);
  const isForeign = !/^[a-z0-9]$/.test(typed) && !typed.startsWith("arrow");
  return place && isForeign ? [typed, place[1].toLowerCase()] : [typed];
}

function isAlike(one, other) {
  if (one.key || other.key) return one.key === other.key;
  return Math.hypot(one.x - other.x, one.y - other.y) < SAME_PLACE_PX;
}

class Input {
  // An echo is the same key, or a tap in the same place, within `echoMs` of an action that ended a screen.
  constructor(page, echoMs) {
    Object.assign(this, { page, echoMs });
    this.screen = null;
    this.action = null;
    this.spent = null;
    this.screenOfKey = new Map();
    this.screenOfTap = null;
    const capture = { capture: true };
    addEventListener("keydown", (event) => this.onKeyDown(event), capture);
    addEventListener("pointerdown", (event) => this.onPointerDown(event), capture);
    addEventListener("mousedown", (event) => this.onMouseDown(event), capture);
    addEventListener("click", (event) => this.onClick(event), capture);
  }

  // Runs a screen until it calls `done`. `open` may set the screen's `onKey`, `onTap` and `onResize`.
  until(open) {
    return new Promise((resolve) => {
      const screen = {};
      const onResize = () => screen.onResize?.();
      const done = (value) => {
        if (this.screen !== screen) return;
        removeEventListener("resize", onResize);
        visualViewport.removeEventListener("resize", onResize);
        this.screen = null;
        this.spend();
        resolve(value);
      };
      addEventListener("resize", onResize);
      visualViewport.addEventListener("resize", onResize);
      this.screen = screen;
      open(done, screen);
    });
  }

  // Hears keys and taps until the next screen opens, without ending on any.
  overhear(screen) {
    this.screen = screen;
  }

  // From now on, the latest action's echoes are ignored.
  spend() {
    this.spent = { ...this.action, time: performance.now() };
  }

  // Resolves once the last screen's action can have no more echoes.
  async settled() {
    const left = () => (this.spent ? this.spent.time + this.echoMs - performance.now() : 0);
    while (left() > 0) await pause(left());
  }

  // Keeps buttons from being pressed until then.
  holdBack(buttons) {
    buttons.forEach((button) => { button.disabled = true; });
    this.settled().then(() => buttons.forEach((button) => { button.disabled = false; }));
  }

  isEcho(action) {
    const isEcho = this.spent && action.time - this.spent.time < this.echoMs && isAlike(action, this.spent);
    if (isEcho) this.spent.time = action.time;
    return isEcho;
  }

  onKeyDown(event) {
    const names = keyNames(event);
    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (isShortcut || event.isComposing || this.page.isStopped) return;
    const action = { key: names[0], time: event.timeStamp };
    if (!event.repeat) this.screenOfKey.set(event.code, this.isEcho(action) ? null : this.screen);
    const isConfirming = CONFIRMING_KEYS.includes(action.key);
    if (!this.screen || this.screenOfKey.get(event.code) !== this.screen) {
      if (isConfirming || isTextField(event.target)) event.preventDefault();
      return;
    }
    if (isTextField(event.target) && action.key !== "enter") return;
    this.action = action;
    const isHandled = this.screen.onKey?.(names, event);
    if (isHandled || isConfirming) event.preventDefault();
    if (!isHandled && isConfirming && !event.repeat) this.confirm();
  }

  // Enter and Space press the button that has the focus, or else the screen's main one.
  confirm() {
    const button = document.activeElement.closest("button, a") ?? document.querySelector(".main");
    button?.click();
  }

  onPointerDown(event) {
    const action = { x: event.clientX, y: event.clientY, time: event.timeStamp };
    this.screenOfTap = this.isEcho(action) ? null : this.screen;
    if (!this.screenOfTap) return event.stopPropagation();
    this.action = action;
    this.screen.onTap?.(event);
  }

  // A clicked button must not keep the focus, or Enter would press it again.
  onMouseDown(event) {
    const isStale = !this.screenOfTap && !this.page.isStopped;
    if (isStale || event.target.closest("button")) event.preventDefault();
  }

  onClick(event) {
    const isByPointer = event.detail > 0;
    if (isByPointer && (!this.screen || this.screenOfTap !== this.screen)) {
      event.stopPropagation();
      event.preventDefault();
    }
  }

  // When the action behind a click began. Assistive software clicks with no key or pointer.
  timeOf(event) {
    return event.detail > 0 ? this.action.time : event.timeStamp;
  }
}
