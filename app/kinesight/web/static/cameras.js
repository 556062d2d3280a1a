// The overview: every camera of the service, with a slow picture of each.

import { call, sleep } from "./api.js";
import { byId, make, setMessage, setText, whenChanged } from "./dom.js";
import { Link } from "./link.js";
import { alertsOf, showAlerts } from "./panels/alerts.js";
import { problemsOf, showState, stateOf } from "./panels/state.js";
import { FIRST_LAYERS } from "./picture/layers.js";
import { Screen } from "./picture/screen.js";
import { offerSignOut } from "./session.js";
import { shapesOf } from "./shapes/tables.js";

const LIST_MS = 3000;
const SCENE_REST_MS = 400;

function whoIsThere({ people, movers }) {
  if (people.length) return people.length === 1 ? "1 person" : `${people.length} people`;
  return movers?.length ? `${movers.length} moving` : "";
}

class Tile {
  element;
  link;
  alerts = [];
  #owner;
  #screen;
  #notice = make("p", { className: "notice" }, "Connecting");
  #people = make("span", { className: "help count" });
  #state = make("span", { className: "pill state" });
  #problem = make("p", { className: "problem", hidden: true });

  constructor({ name, url }) {
    const canvas = make("canvas", { ariaHidden: "true" });
    const caption = make("div", { className: "caption" }, make("h2", {}, name), this.#people, this.#state);
    const picture = make("div", { className: "screen" }, canvas, this.#notice);
    this.element = make("a", { className: "tile card", href: url }, picture, caption, this.#problem);
    this.#owner = { camera: name, base: url };
    this.#screen = Object.assign(new Screen(canvas), { shown: new Set(FIRST_LAYERS.filter((layer) => layer !== "trails")) });
    this.link = new Link(this, { base: url, restMs: SCENE_REST_MS });
    this.link.run();
  }

  layers() {
    return [...this.#screen.shown];
  }

  greet(page) {
    this.#screen.greet(page);
  }

  status(now) {
    this.#screen.shapes = shapesOf(now.settings);
    this.#show(...stateOf(now, Boolean(this.#screen.scene)));
    setMessage(this.#problem, problemsOf(now).join(" "));
    this.alerts = alertsOf(now, this.#owner);
    this.element.classList.toggle("alarmed", this.alerts.length > 0);
    showAlerts(tiles.flatMap((tile) => tile.alerts));
  }

  scene(scene) {
    this.#screen.show(scene);
    setText(this.#people, whoIsThere(scene.result));
  }

  lost(cause) {
    this.#show("offline", cause);
  }

  #show(state, notice) {
    showState({ pill: this.#state, note: this.#notice, whole: this.element }, state, notice);
  }
}

let tiles = [];
const showCameras = whenChanged((cameras) => {
  for (const tile of tiles) tile.link.close();
  tiles = cameras.map((camera) => new Tile(camera));
  byId("cameras").replaceChildren(...tiles.map((tile) => tile.element));
  showAlerts([]);
  offerSignOut();
});

for (;;) {
  // Each tile says for itself when the server is away.
  const cameras = await call("api/cameras").catch(() => null);
  if (cameras) showCameras(cameras.map(({ name, url }) => ({ name, url })));
  await sleep(LIST_MS);
}
