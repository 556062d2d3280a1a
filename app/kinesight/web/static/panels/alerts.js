// The alerts that are still open, at the top of the page and in its title, and ending one.

import { call } from "../api.js";
import { byId, icon, make, toast, whenChanged } from "../dom.js";
import { duration } from "../words.js";

const WORDS = { fall: "has fallen", down: "is lying down" };
const EFFECT = "The alert ends for everyone, also in Home Assistant. No new alert comes while this person stays where they lie.";

// On the overview, an alert names its `camera`, and has the `base` of that camera's addresses.
export function alertsOf({ open_alerts }, { camera, base = "" } = {}) {
  return open_alerts.map(({ id, event, for_s }) => {
    const what = `${id === null ? "Someone" : `Person ${id}`} ${WORDS[event] ?? event}`;
    return { id, base, text: camera ? `${camera}: ${what}` : what, since: `for ${duration(for_s)}` };
  });
}

// Screen readers hear of an alert once, and not of each passing second.
export function showAlerts(alerts) {
  showRows(alerts.map(({ since, ...alert }) => alert));
  byId("alerts").querySelectorAll(".since").forEach((element, index) => (element.textContent = alerts[index].since));
}

const showRows = whenChanged((alerts) => {
  byId("alerts").replaceChildren(...alerts.map(row));
  document.title = document.title.replace(/^(⚠ )?/u, alerts.length ? "⚠ " : "");
});

function row(alert) {
  const words = make("span", { className: "text" }, make("strong", {}, alert.text), " ", make("span", { className: "since", ariaHidden: "true" }));
  return make("p", {}, icon("alert"), words, make("button", { onclick: () => askToEnd(alert) }, "End alert"));
}

// A stray tap must not silence an alarm.
function askToEnd(alert) {
  const choices = make(
    "form",
    { method: "dialog", className: "row" },
    make("button", { autofocus: true }, "Keep it"),
    make("button", { className: "primary", onclick: () => end(alert) }, "End alert"),
  );
  const words = [make("h2", {}, "End this alert?"), make("p", {}, `${alert.text}. ${EFFECT}`)];
  const dialog = make("dialog", { id: "end-alert", className: "card", onclose: () => dialog.remove() }, ...words, choices);
  document.body.appendChild(dialog).showModal();
}

async function end({ id, base }) {
  try {
    const { open_alerts } = await call(`${base}api/alerts`, { action: "acknowledge", id });
    if (open_alerts.some((alert) => alert.id === id)) toast("The alert will end with the next frame.");
  } catch (error) {
    toast(`The alert was not ended. ${error.message}`);
  }
}
