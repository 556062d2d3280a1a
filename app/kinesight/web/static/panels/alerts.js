// The alerts that are still open, at the top of the page and in its title.

import { byId, icon, make, whenChanged } from "../dom.js";
import { duration } from "../words.js";

const WORDS = { fall: "has fallen", down: "is lying down" };

export function alertsOf({ open_alerts = [] }) {
  return open_alerts.map(({ id, event, for_s }) => ({
    what: `${id == null ? "Someone" : `Person ${id}`} ${WORDS[event] ?? event}`,
    since: `for ${duration(for_s)}`,
  }));
}

// An alert may name its `camera`. Screen readers hear of it once, and not of each passing second.
export function showAlerts(alerts) {
  showRows(alerts.map(({ what, camera }) => (camera ? `${camera}: ${what}` : what)));
  byId("alerts").querySelectorAll(".since").forEach((element, index) => (element.textContent = alerts[index].since));
}

const showRows = whenChanged((texts) => {
  const row = (text) => make("p", {}, icon("alert"), make("strong", {}, text), make("span", { className: "since", ariaHidden: "true" }));
  byId("alerts").replaceChildren(...texts.map(row));
  document.title = document.title.replace(/^(⚠ )?/u, texts.length ? "⚠ " : "");
});
