// Placing and dragging the corners of a draft, by finger, mouse or keyboard.

import { byId, clamp, make } from "../dom.js";

const SNAP_PX = 10;
const SLOP_PX = 6;
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NUDGE = 0.005;

const round = (value) => +value.toFixed(3);
const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];

function distanceToEdge(point, from, to) {
  const [[x, y], [dx, dy]] = [minus(point, from), minus(to, from)];
  const along = clamp((x * dx + y * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return Math.hypot(x - along * dx, y - along * dy);
}

// As far as the corners can go together along one axis without leaving the picture.
function fittingShift(corners, axis, shift) {
  const values = corners.map((corner) => corner[axis]);
  return clamp(shift, Math.min(0, -Math.min(...values)), Math.max(0, 1 - Math.max(...values)));
}

export class Handles {
  #screen;
  #element = byId("handles");
  #grip = null;

  constructor(screen) {
    this.#screen = screen;
    screen.addEventListener("fit", () => this.show());
    Object.assign(this.#element, {
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#drag(event),
      onpointerup: (event) => this.#release(event),
      onpointercancel: () => (this.#grip = null),
      onkeydown: (event) => this.#key(event),
    });
  }

  show() {
    const { draft, box } = this.#screen;
    const element = this.#element;
    element.hidden = !draft;
    if (!draft) return;
    for (const [side, px] of Object.entries({ left: box.x, top: box.y, width: box.width, height: box.height })) {
      element.style[side] = `${px}px`;
    }
    while (element.children.length > draft.corners.length) element.lastChild.remove();
    draft.corners.forEach(([x, y], index) => {
      const handle = element.children[index] ?? element.appendChild(this.#handle(index));
      Object.assign(handle.style, { left: `${100 * clamp(x, 0, 1)}%`, top: `${100 * clamp(y, 0, 1)}%` });
      handle.ariaPressed = index === draft.selected;
    });
  }

  #handle(index) {
    const onfocus = () => this.#screen.draft.select(index);
    return make("button", { type: "button", ariaLabel: `Corner ${index + 1}`, onfocus });
  }

  #fractionAt({ clientX, clientY }) {
    const { left, top, width, height } = this.#element.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  // Near an edge of the picture a corner snaps to it.
  #snapped([x, y]) {
    const snap = (at, size) => (at * size < SNAP_PX ? 0 : (1 - at) * size < SNAP_PX ? 1 : round(at));
    return [snap(x, this.#screen.box.width), snap(y, this.#screen.box.height)];
  }

  #press(event) {
    if (event.button || !event.isPrimary) return;
    const index = [...this.#element.children].indexOf(event.target);
    this.#grip = { index, event, from: this.#fractionAt(event), corners: this.#screen.draft.corners, moved: false };
    this.#element.setPointerCapture(event.pointerId);
    this.#screen.draft.select(index);
  }

  // A corner moves by as much as the finger does, so it need not hide under it.
  #drag(event) {
    const [grip, { draft }] = [this.#grip, this.#screen];
    if (!grip || !event.isPrimary || !draft) return;
    const isFirstMove = !grip.moved;
    grip.moved ||= Math.hypot(event.clientX - grip.event.clientX, event.clientY - grip.event.clientY) > SLOP_PX;
    if (!grip.moved || !grip.corners.length) return;
    const shift = minus(this.#fractionAt(event), grip.from);
    if (grip.index >= 0) {
      const moved = this.#snapped(grip.corners[grip.index].map((value, axis) => clamp(value, 0, 1) + shift[axis]));
      draft.reshape(grip.corners.with(grip.index, moved), isFirstMove);
    } else if (draft.isComplete) {
      const fitting = shift.map((value, axis) => fittingShift(grip.corners, axis, value));
      draft.reshape(grip.corners.map((corner) => corner.map((value, axis) => round(value + fitting[axis]))), isFirstMove);
    }
  }

  #release(event) {
    const [grip, { draft }] = [this.#grip, this.#screen];
    if (!event.isPrimary) return;
    this.#grip = null;
    if (!grip || !draft || grip.index >= 0 || (grip.moved && draft.isComplete) || draft.isFull) return;
    const corner = this.#snapped(this.#fractionAt(event));
    draft.reshape(draft.corners.toSpliced(this.#placeFor(corner, draft), 0, corner));
  }

  // A new outline grows in the order of the taps. A saved one gains a corner on its nearest edge.
  #placeFor(corner, { corners, isNew }) {
    if (isNew) return corners.length;
    const distances = corners.map((to, index) => distanceToEdge(corner, corners.at(index - 1), to));
    return distances.indexOf(Math.min(...distances));
  }

  #key(event) {
    const { draft } = this.#screen;
    if (draft.selected < 0) return;
    if (event.key in NUDGES) {
      const nudged = draft.corners[draft.selected].map((value, axis) => round(clamp(value + NUDGE * NUDGES[event.key][axis], 0, 1)));
      draft.reshape(draft.corners.with(draft.selected, nudged), !event.repeat);
      event.preventDefault();
    } else if (["Delete", "Backspace"].includes(event.key)) {
      draft.removeCorner();
    }
  }
}
