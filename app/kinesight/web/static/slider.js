// A range input that a finger can scroll across without moving it.
//
// A browser's own slider jumps to wherever a finger lands. Here the input only shows the value and
// takes the keyboard, and the element around it takes the pointer.

import { clamp, make } from "./dom.js";

const THUMB_PX = 18;
const SLOP_PX = 8;

export class Slider {
  element;
  input;
  #grip = null;

  // `onMove(value, isFinal)`. With `jumps`, a finger also sets it by a tap, as suits a seek bar.
  constructor(properties, onMove, { jumps = false } = {}) {
    const input = (this.input = make("input", { type: "range", ...properties }));
    const element = (this.element = make("div", { className: "slider" }, input));
    const report = (isFinal) => {
      this.#fill();
      onMove(input.valueAsNumber, isFinal);
    };
    const follow = ({ clientX }, isFinal) => {
      input.value = this.#valueAt(clientX) + this.#grip.offset;
      report(isFinal);
    };
    input.oninput = () => report(true);
    element.onpointerdown = (event) => {
      if (event.button) return;
      const isFinger = event.pointerType !== "mouse";
      const offset = isFinger && !jumps ? input.valueAsNumber - this.#valueAt(event.clientX) : 0;
      this.#grip = { x: event.clientX, y: event.clientY, offset, moving: !isFinger };
      element.setPointerCapture(event.pointerId);
      if (!isFinger) follow(event, false);
    };
    element.onpointermove = (event) => {
      const grip = this.#grip;
      if (!grip) return;
      grip.moving ||= Math.abs(event.clientX - grip.x) > SLOP_PX + Math.abs(event.clientY - grip.y);
      if (grip.moving) follow(event, false);
    };
    element.onpointerup = (event) => {
      if (this.#grip && (this.#grip.moving || jumps)) follow(event, true);
      this.#grip = null;
    };
    element.onpointercancel = () => (this.#grip = null);
  }

  show(value) {
    if (this.#grip) return;
    this.input.value = value;
    this.#fill();
  }

  #valueAt(x) {
    const { left, width } = this.input.getBoundingClientRect();
    const { min, max } = this.input;
    return +min + ((x - left - THUMB_PX / 2) / (width - THUMB_PX)) * (max - min);
  }

  #fill() {
    const { value, min, max, style } = this.input;
    style.setProperty("--filled", `${100 * clamp((value - min) / (max - min) || 0, 0, 1)}%`);
  }
}
