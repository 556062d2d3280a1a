// What stored events are called. A kind that a plugin adds is shown under its own names.

import { capital, duration } from "../words.js";

const KINDS = ["visit", "crossing", "alert", "motion visit", "motion crossing"];
const FOLLOW_UPS = ["dwell", "leave", "up", "acknowledged"];

const WORDS = {
  "visit enter": (place) => `Entered ${place}`,
  "visit dwell": (place) => `Lingered in ${place}`,
  "visit leave": (place) => `Left ${place}`,
  "crossing in": (place) => `In at ${place}`,
  "crossing out": (place) => `Out at ${place}`,
  "motion visit enter": (place) => `Motion in ${place}`,
  "motion visit dwell": (place) => `Lasting motion in ${place}`,
  "motion visit leave": (place) => `Motion ended in ${place}`,
  "motion crossing in": (place) => `Motion in at ${place}`,
  "motion crossing out": (place) => `Motion out at ${place}`,
  "alert fall": () => "Fell",
  "alert down": () => "Lying down",
  "alert up": () => "Got up",
  "alert acknowledged": () => "Alert ended by hand",
};

// The chart counts a visit at its start, and each `fall` and `down`, but not how either ends.
export const isStart = ({ kind, event }) => !(KINDS.includes(kind) && FOLLOW_UPS.includes(event));
export const kindClass = (kind) => `kind-${KINDS.includes(kind) ? kind.replace("motion ", "") : "other"}`;
export const byKind = (a, b) => (KINDS.indexOf(a) + 1 || Infinity) - (KINDS.indexOf(b) + 1 || Infinity) || 0;

export function headline({ kind, event, place }) {
  return WORDS[`${kind} ${event}`]?.(place) ?? capital([kind, event, place].filter(Boolean).join(" · "));
}

export function particulars({ id, event, details }) {
  const stayed = event !== "enter" && details.dwell_s;
  return [id !== null && `#${id}`, stayed && `after ${duration(stayed)}`].filter(Boolean).join(" · ");
}
