import { Controls } from "./controls.js";
import { byId, make, setText } from "./dom.js";
import { showFigures } from "./figures.js";
import { Link } from "./link.js";
import { showReadings } from "./readings.js";
import { Screen } from "./screen.js";
import { Transport } from "./transport.js";
import { Zones } from "./zones.js";

const LAYERS = ["picture", "skeletons", "ids", "boxes", "zones", "trails", "events", "depth", "heatmap"];
const FROM_RESULTS = ["skeletons", "ids", "boxes", "zones"];
const OFF_AT_FIRST = ["boxes", "depth", "heatmap"];
const STALLED_S = 3;

const capital = (word) => word[0].toUpperCase() + word.slice(1);

const link = new Link({ greet, status, scene, lost, layers: () => [...screen.shown] });
const changeSettings = (changes) => link.send("settings", changes);
const screen = new Screen(byId("canvas"));
const controls = new Controls(changeSettings);
const zones = new Zones(screen, changeSettings);
const transport = new Transport((move) => link.send("playback", move));
const chips = new Map(LAYERS.map((name) => [name, layerChip(name)]));
let pictured = false;

function layerChip(name) {
  const chip = make("button", { id: `layer-${name}`, hidden: true }, capital(name));
  const set = (on) => {
    screen.shown[on ? "add" : "delete"](name);
    chip.ariaPressed = on;
  };
  set(!OFF_AT_FIRST.includes(name));
  chip.onclick = () => {
    set(!screen.shown.has(name));
    screen.draw();
    link.ask(true);
  };
  return chip;
}

function showState(state, notice) {
  byId("state").dataset.state = state;
  setText(byId("state"), capital(state));
  byId("notice").hidden = !notice;
  setText(byId("notice"), notice ?? "");
}

function greet(page) {
  screen.style = page;
  controls.build(page.groups);
  byId("privacy").hidden = !page.privacy;
}

function status(now) {
  showFigures(now);
  for (const part of [controls, zones, transport]) part.status(now);
  const blank = pictured ? null : "Waiting for the first frame";
  if (now.playback) showState(now.playback.paused ? "paused" : "playing", blank);
  else if (now.waiting_for) showState("waiting", `Waiting for ${now.waiting_for}`);
  else if (now.idle_s > STALLED_S) showState("waiting", blank ?? `No frame for ${now.idle_s.toFixed(0)} s`);
  else showState("live", blank);
}

function scene(next) {
  const { result, available } = next;
  if (!pictured) byId("notice").hidden = true;
  pictured = true;
  screen.show(next);
  zones.scene(result);
  showReadings(next.readings);
  transport.scene(result);
  for (const [name, chip] of chips) chip.hidden = ![...FROM_RESULTS, ...available].includes(name);
  setText(byId("people"), result.people.length);
  byId("source").title = result.source;
  const name = result.source.includes("://") ? result.source : result.source.split("/").at(-1);
  setText(byId("source"), `${name} · ${result.width}×${result.height}`);
}

function lost() {
  showState("reconnecting", "Kinesight is not answering. Trying again…");
}

byId("layers").append(...chips.values());
link.run();
