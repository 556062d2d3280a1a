// The values that stages publish.

import { byId, make } from "./dom.js";

const SHOWN_ELSEWHERE = ["zones"];

function format(value) {
  if (value === null) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return value.toLocaleString(undefined, { maximumFractionDigits: 2 });
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function showReadings(readings) {
  const rows = readings
    .filter(({ field }) => !SHOWN_ELSEWHERE.includes(field))
    .map(({ name, of, value, unit }) =>
      make(
        "li",
        {},
        make("span", { className: "name" }, of ? `${name}, ${of}` : name),
        make("span", { className: "value" }, `${format(value)} ${unit}`.trim()),
      ),
    );
  if (rows.length) byId("readings-card").hidden = false;
  byId("readings").replaceChildren(...rows);
}
