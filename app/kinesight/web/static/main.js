// One camera's page. Each part hears of what it has a method for: greet, status, scene and lost.

import { byId, setText } from "./dom.js";
import { Timeline } from "./history/timeline.js";
import { Link } from "./link.js";
import { alertsOf, showAlerts } from "./panels/alerts.js";
import { Controls } from "./panels/controls.js";
import { Export } from "./panels/export.js";
import { Figures } from "./panels/figures.js";
import { Readings } from "./panels/readings.js";
import { State } from "./panels/state.js";
import { Transport } from "./panels/transport.js";
import { Layers } from "./picture/layers.js";
import { Screen } from "./picture/screen.js";
import { offerSignOut } from "./session.js";
import { Editor } from "./shapes/editor.js";
import { ShapeList } from "./shapes/list.js";

const tell = (news) => (...details) => parts.forEach((part) => part[news]?.(...details));

const screen = new Screen(byId("canvas"));
const link = new Link({
  greet: tell("greet"),
  status: tell("status"),
  scene: tell("scene"),
  lost: tell("lost"),
  layers: () => [...screen.shown],
});
const sendEdit = (edit) => link.send("shapes", edit);

function nameCamera(name) {
  setText(byId("title"), name || "Kinesight");
  document.title = document.title.replace(/[^⚠ ].*/u, () => (name ? `${name} · Kinesight` : "Kinesight"));
  byId("all-cameras").hidden = !name;
}

function greet(page) {
  screen.greet(page);
  nameCamera(page.camera);
  offerSignOut();
}

const parts = [
  { greet, scene: (next) => screen.show(next), status: (now) => showAlerts(alertsOf(now)) },
  new State(),
  new Figures(),
  new ShapeList(screen, new Editor(screen, sendEdit), sendEdit),
  new Layers(screen, link),
  new Transport(link),
  new Timeline(link),
  new Readings(),
  new Controls(link),
  new Export(link),
];

// A camera that is down cannot say its name, and its page must still lead back to the others.
nameCamera(decodeURIComponent(location.pathname.match(/\/cameras\/([^/]+)\/$/)?.[1] ?? ""));
link.run();
