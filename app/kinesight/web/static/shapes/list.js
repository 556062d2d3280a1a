// The list of zones, lines and ignored areas, with their counts.

import { byId, icon, iconButton, make, setText, toast, whenChanged } from "../dom.js";
import { duration } from "../words.js";
import { shapesOf, TABLES, totalsOf } from "./tables.js";

const UNDO_MS = 60_000;

const keyOf = ({ table, name }) => `${Object.keys(TABLES).indexOf(table)} ${name}`;

const SUMMARIES = {
  zones({ count, entries = 0, dwell_s }, { rest }) {
    return [rest && "Rest zone", `${entries} entered`, count && `occupied for ${duration(dwell_s)}`].filter(Boolean).join(" · ");
  },
  lines: (totals) => `${totals.in ?? 0} in · ${totals.out ?? 0} out`,
  ignore: () => "Ignored",
};

export class ShapeList {
  #screen;
  #editor;
  #send;
  #rows = [];
  // A deleted shape keeps its row for a while, so that the next one does not slide under the finger.
  #deleted = new Map();

  constructor(screen, editor, send) {
    this.#screen = screen;
    this.#editor = editor;
    this.#send = send;
    for (const table of Object.keys(TABLES)) byId(`new-${table}`).onclick = () => editor.open({ table });
  }

  status({ settings }) {
    this.#showShapes(shapesOf(settings));
  }

  scene() {
    for (const { shape, row } of this.#rows) {
      const totals = totalsOf(shape, this.#screen.scene?.result);
      row.classList.toggle("occupied", totals.count > 0);
      if (shape.table === "zones") setText(row.querySelector(".badge"), totals.count ?? 0);
      setText(row.querySelector(".help"), SUMMARIES[shape.table](totals, shape));
    }
  }

  #showShapes = whenChanged((shapes) => {
    for (const shape of shapes) {
      if (this.#deleted.get(keyOf(shape))?.isGone) this.#deleted.delete(keyOf(shape));
    }
    this.#screen.shapes = shapes;
    this.#screen.draw();
    this.#build();
  });

  #build() {
    const present = this.#screen.shapes.filter((shape) => !this.#deleted.has(keyOf(shape)));
    this.#rows = present.map((shape) => ({ shape, row: this.#row(shape) }));
    const deleted = [...this.#deleted.values()].map(({ shape }) => ({ shape, row: this.#deletedRow(shape) }));
    const inOrder = (a, b) => keyOf(a.shape).localeCompare(keyOf(b.shape), undefined, { numeric: true });
    const rows = [...this.#rows, ...deleted].sort(inOrder).map(({ row }) => row);
    byId("shapes").replaceChildren(...rows);
    byId("no-shapes").hidden = rows.length > 0;
    this.scene();
  }

  #row(shape) {
    return make(
      "li",
      {},
      make("span", { className: "badge" }, icon(shape.table)),
      make("div", { className: "text" }, make("bdi", { className: "name" }, shape.name), make("p", { className: "help" })),
      iconButton("edit", `Edit ${shape.name}`, () => this.#editor.open(shape)),
      iconButton("delete", `Delete ${shape.name}`, () => this.#delete(shape)),
    );
  }

  #deletedRow(shape) {
    const undo = make("button", { ariaLabel: `Undo deleting ${shape.name}`, onclick: () => this.#restore(shape) }, "Undo");
    const text = make("div", { className: "text" }, make("s", { className: "name" }, shape.name), make("p", { className: "help" }, "Deleted"));
    return make("li", { className: "deleted" }, make("span", { className: "badge" }, icon("delete")), text, undo);
  }

  async #delete(shape) {
    const entry = { shape, isGone: false };
    const forget = () => {
      if (this.#deleted.get(keyOf(shape)) === entry) this.#deleted.delete(keyOf(shape));
      this.#build();
    };
    this.#deleted.set(keyOf(shape), entry);
    this.#build();
    try {
      await this.#send({ action: "delete", table: shape.table, name: shape.name });
      entry.isGone = true;
      setTimeout(forget, UNDO_MS);
    } catch (error) {
      toast(`“${shape.name}” was not deleted. ${error.message}`);
      forget();
    }
  }

  #restore(shape) {
    this.#send({ action: "restore", ...shape }).catch((error) => toast(`“${shape.name}” was not restored. ${error.message}`));
  }
}
