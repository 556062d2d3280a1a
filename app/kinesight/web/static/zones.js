// The list of zones, and drawing a new one.

import { byId, make, setText, toast } from "./dom.js";

export class Zones {
  #screen;
  #send;
  #rows = new Map();
  #last;

  constructor(screen, send) {
    this.#screen = screen;
    this.#send = send;
    byId("zone-new").onclick = () => this.#edit(true);
    byId("zone-cancel").onclick = () => this.#edit(false);
    byId("zone-undo").onclick = () => this.#setDraft(screen.draft.slice(0, -1));
    byId("zone-form").onsubmit = (event) => {
      event.preventDefault();
      this.#save(byId("zone-name").value.trim());
    };
    byId("canvas").onclick = (event) => {
      const corner = screen.fractionAt(event);
      if (corner && !byId("zone-form").hidden) this.#setDraft([...screen.draft, corner]);
    };
  }

  status({ settings: { zones } }) {
    if (JSON.stringify(zones) === JSON.stringify(this.#screen.zones)) return;
    this.#screen.zones = zones;
    this.#screen.draw();
    this.#rows = new Map(Object.keys(zones).map((name) => [name, this.#row(name)]));
    byId("zones").replaceChildren(...this.#rows.values());
    this.scene(this.#last);
  }

  scene(result) {
    this.#last = result;
    for (const [name, row] of this.#rows) {
      const { count = 0, entries = 0, dwell_s = 0 } = result?.zones?.[name] ?? {};
      row.classList.toggle("occupied", count > 0);
      setText(row.querySelector(".count"), count);
      setText(row.querySelector(".help"), `${entries} entered${count ? ` · for ${dwell_s.toFixed(0)} s` : ""}`);
    }
  }

  #row(name) {
    const others = () => Object.entries(this.#screen.zones).filter(([other]) => other !== name);
    const onclick = () => this.#send({ zones: Object.fromEntries(others()) });
    return make(
      "li",
      {},
      make("span", { className: "count" }),
      make("div", { className: "name" }, make("span", {}, name), make("p", { className: "help" })),
      make("button", { className: "icon", ariaLabel: `Remove ${name}`, title: "Remove", onclick }, "×"),
    );
  }

  #save(name) {
    if (Object.hasOwn(this.#screen.zones, name)) return toast(`There is already a zone named ${name}`);
    this.#send({ zones: { ...this.#screen.zones, [name]: this.#screen.draft } });
    this.#edit(false);
  }

  #edit(on) {
    byId("zone-form").hidden = !on;
    byId("zone-new").hidden = on;
    byId("zone-name").value = "";
    byId("canvas").classList.toggle("drawing", on);
    this.#setDraft([]);
  }

  #setDraft(corners) {
    this.#screen.draft = corners;
    this.#screen.draw();
    byId("zone-save").disabled = corners.length < 3;
    byId("zone-undo").disabled = !corners.length;
  }
}
