// The values that stages publish.

import { byId, make } from "../dom.js";

const SHOWN_ELSEWHERE = ["zones", "lines", "down"];

function format(value) {
  if (value === null) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return value.toLocaleString(undefined, { maximumFractionDigits: 2 });
  return typeof value === "string" ? value : JSON.stringify(value);
}

function row({ name, of, value, unit }) {
  const words = name.replaceAll("_", " ");
  const label = make("span", { className: "name" }, of ? `${words}, ${of}` : words);
  return make("li", {}, label, make("span", { className: "value" }, `${format(value)} ${unit}`.trim()));
}

export class Readings {
  scene({ readings }) {
    const rows = readings.filter(({ field }) => !SHOWN_ELSEWHERE.includes(field)).map(row);
    if (rows.length) byId("readings-card").hidden = false;
    byId("readings").replaceChildren(...rows);
  }
}
