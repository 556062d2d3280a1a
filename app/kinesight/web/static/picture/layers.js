// The buttons that show and hide layers. A layer is offered when the run has it.

import { byId, make, whenChanged } from "../dom.js";
import { capital } from "../words.js";

const OF_PEOPLE = ["skeletons", "ids", "boxes", "footprints"];
const LAYERS = ["picture", "skeletons", "ids", "boxes", "motion", "zones", "footprints", "trails", "events", "depth", "heatmap"];
const OFF_AT_FIRST = ["boxes", "footprints", "depth", "heatmap"];
const FOOTPRINTS_MS = 1500;

export const FIRST_LAYERS = LAYERS.filter((name) => !OFF_AT_FIRST.includes(name));

export class Layers {
  #screen;
  #link;
  #buttons = new Map(LAYERS.map((name) => [name, make("button", { id: `layer-${name}`, hidden: true }, capital(name))]));
  #hasPeople = false;

  constructor(screen, link) {
    this.#screen = screen;
    this.#link = link;
    for (const [name, button] of this.#buttons) {
      this.#set(name, FIRST_LAYERS.includes(name));
      button.onclick = () => {
        this.#set(name, !screen.shown.has(name));
        screen.draw();
        link.ask(true);
      };
    }
    byId("layers").append(...this.#buttons.values());
    setInterval(() => this.#fetchFootprints(), FOOTPRINTS_MS);
  }

  greet({ privacy }) {
    this.#followPrivacy(privacy);
  }

  #followPrivacy = whenChanged((privacy) => privacy && this.#set("footprints", true));

  status({ stage_ms }) {
    this.#hasPeople ||= "people" in stage_ms;
    this.#offer();
  }

  scene({ result }) {
    this.#hasPeople ||= result.people.length > 0;
    this.#offer();
  }

  #offer() {
    const { scene, shapes } = this.#screen;
    if (!scene) return;
    const offered = [
      ...scene.available,
      ...(this.#hasPeople ? OF_PEOPLE : []),
      ...(scene.result.movers ? ["motion", "ids", "footprints"] : []),
      ...(shapes.length ? ["zones"] : []),
    ];
    for (const [name, button] of this.#buttons) button.hidden = !offered.includes(name);
  }

  #set(name, on) {
    this.#screen.shown[on ? "add" : "delete"](name);
    this.#buttons.get(name).ariaPressed = on;
    if (name === "footprints") this.#fetchFootprints();
  }

  async #fetchFootprints() {
    const screen = this.#screen;
    if (document.hidden || !screen.shown.has("footprints")) return;
    screen.footprints = await this.#link.get("footprints").catch(() => screen.footprints);
    screen.draw();
  }
}
