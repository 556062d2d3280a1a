// The number of people, the frame rate, time in each stage, drops and drivers.

import { byId, make, setText, sum } from "../dom.js";

const milliseconds = (ms) => `${ms.toFixed(ms < 0.995 ? 2 : ms < 9.95 ? 1 : 0)} ms`;

function stageRow([name, ms], longest) {
  const bar = make("span", { className: "bar" });
  bar.style.width = `${(100 * ms) / longest}%`;
  const time = make("span", { className: "time" }, milliseconds(ms));
  return make("li", {}, make("span", { className: "name", title: name }, name), bar, time);
}

const facts = (counts, className, words) => Object.entries(counts).map((entry) => make("li", { className }, words(...entry)));

export class Figures {
  scene({ result: { people, movers } }) {
    const isMotion = movers && !people.length;
    setText(byId("people-name"), isMotion ? "Moving" : "People");
    setText(byId("people"), (isMotion ? movers : people).length);
  }

  status({ rate_hz, stage_ms, drops, errors, drivers, playback }) {
    const { latency, ...stages } = stage_ms;
    setText(byId("rate"), playback?.paused ? "–" : rate_hz.toFixed(rate_hz < 99.95 ? 1 : 0));
    setText(byId("delay-name"), latency === undefined ? "Per frame" : "Latency");
    setText(byId("delay"), milliseconds(latency ?? sum(Object.values(stages))));
    setText(byId("dropped"), sum(Object.values(drops)));

    const longest = Math.max(...Object.values(stages));
    byId("stages").replaceChildren(...Object.entries(stages).map((stage) => stageRow(stage, longest)));
    byId("facts").replaceChildren(
      ...facts(drivers, "driver", (job, driver) => `${job}: ${driver}`),
      ...facts(drops, "drop", (where, count) => `${count} dropped at ${where}`),
      ...facts(errors, "error", (where, count) => `${count} failed in ${where}`),
    );
  }
}
