// A shape while it is being drawn or changed. Corners are fractions of the picture.

import { TABLES } from "./tables.js";

export class Draft {
  selected = -1;
  #earlier = [];
  #onChange;

  // A new shape has no `name`.
  constructor({ table, name, corners = [], rest = false }, onChange) {
    Object.assign(this, { table, name, corners, rest });
    this.#onChange = onChange;
  }

  get isNew() {
    return this.name === undefined;
  }

  get isComplete() {
    return this.corners.length >= TABLES[this.table].least;
  }

  get isFull() {
    return this.corners.length >= TABLES[this.table].most;
  }

  get isReshaped() {
    return this.#earlier.length > 0;
  }

  get canRemoveCorner() {
    return this.selected >= 0 && this.corners.length > TABLES[this.table].least;
  }

  isOf({ table, name }) {
    return table === this.table && name === this.name;
  }

  select(index) {
    this.selected = index;
    this.#onChange();
  }

  // The later moves of one drag are not `undoable` by themselves.
  reshape(corners, undoable = true) {
    if (undoable) this.#earlier.push(this.corners);
    if (corners.length !== this.corners.length) this.selected = -1;
    this.corners = corners;
    this.#onChange();
  }

  removeCorner() {
    if (this.canRemoveCorner) this.reshape(this.corners.toSpliced(this.selected, 1));
  }

  undo() {
    this.reshape(this.#earlier.pop(), false);
  }
}
