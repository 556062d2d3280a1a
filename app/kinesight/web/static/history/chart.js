// Bars for each hour of a day, stacked by kind. Each bar is a button that picks its hour.

import { byId, make, setText, sum } from "../dom.js";
import { clockHour } from "../words.js";
import { kindClass } from "./events.js";

const LABEL_EVERY = 6;

// `stacks` is a list of [kind, counts by hour].
export function showChart({ periods, stacks, picked }, pick) {
  const totals = periods.map((_, hour) => sum(stacks.map(([, counts]) => counts[hour])));
  const most = Math.max(...totals);
  const bars = periods.map((period, hour) => {
    const present = stacks.filter(([, counts]) => counts[hour]);
    const pieces = present.map(([kind, counts]) => {
      const piece = make("span", { className: kindClass(kind) });
      piece.style.height = `${(100 * counts[hour]) / most}%`;
      return piece;
    });
    const words = present.map(([kind, counts]) => `${counts[hour]} ${kind}${counts[hour] === 1 ? "" : "s"}`);
    const title = `${clockHour(period)}: ${words.join(", ") || "nothing"}`;
    const onclick = () => pick(hour === picked ? null : hour);
    const bar = make("button", { title, ariaLabel: title, ariaPressed: hour === picked, disabled: !totals[hour], onclick }, ...pieces);
    if (hour % LABEL_EVERY === 0 && hour + 2 < periods.length) bar.dataset.label = clockHour(period);
    return bar;
  });
  byId("chart").replaceChildren(...bars);
  byId("plot").hidden = !sum(totals);
  setText(byId("chart-top"), most);
}
