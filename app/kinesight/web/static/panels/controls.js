// Sliders and switches for whichever settings the server says are live.

import { byId, iconButton, make, toast } from "../dom.js";
import { Slider } from "../slider.js";
import { capital } from "../words.js";

const UNITS = { px: "(px)", s: "(s)", ms: "(ms)", us: "(µs)", hz: "(Hz)", nms: "NMS" };

const title = (name) => capital(name.split("_").map((word) => UNITS[word] ?? word).join(" "));

// Each kind returns its elements, and a function that shows a value from the server.
const KINDS = {
  slider({ name, min, max, step }, change) {
    const number = make("input", { type: "number", step: "any", ariaLabel: `${title(name)}, exactly` });
    const slider = new Slider({ id: `setting-${name}`, min, max, step }, (value) => change((number.value = value)));
    let isBeingTyped = false;
    number.oninput = () => (isBeingTyped = true);
    number.onblur = () => (isBeingTyped = false);
    number.onchange = () => {
      isBeingTyped = false;
      if (number.value !== "") change(number.valueAsNumber);
    };
    const show = (value) => {
      slider.input.max = Math.max(max, value, slider.input.max);
      slider.show(value);
      if (!isBeingTyped && number.valueAsNumber !== value) number.value = value;
    };
    return [[number, slider.element], show];
  },
  switch({ name }, change) {
    const box = make("input", { type: "checkbox", id: `setting-${name}`, onchange: () => change(box.checked) });
    return [[box], (value) => (box.checked = value)];
  },
  choice({ name, choices }, change) {
    const menu = make("select", { id: `setting-${name}`, onchange: () => change(menu.value) });
    menu.append(...choices.map((choice) => new Option(choice)));
    return [[menu], (value) => menu.value === value || (menu.value = value)];
  },
};

export class Controls {
  #link;
  #shows = [];

  constructor(link) {
    this.#link = link;
  }

  greet({ groups }) {
    const opened = new Set([...byId("groups").querySelectorAll("[open] > summary")].map((each) => each.textContent));
    this.#shows = [];
    byId("groups").replaceChildren(...groups.map((group) => this.#group(group, opened.has(group.heading))));
  }

  // While changes are on their way, the server's values are older than the controls'.
  status(now, isSettled) {
    if (isSettled) for (const show of this.#shows) show(now);
  }

  #group({ heading, stages, controls }, open) {
    const rows = controls.map((control) => this.#row(control));
    const card = make("details", { className: "card", open, hidden: true }, make("summary", {}, heading), ...rows);
    this.#shows.push(({ stage_ms }) => (card.hidden = stages?.every((stage) => !(stage in stage_ms)) ?? false));
    return card;
  }

  #row(control) {
    const { name, help, kind, start } = control;
    const change = (value) => this.#link.send("settings", { [name]: value }, name).catch((error) => toast(error.message));
    const [inputs, show] = KINDS[kind](control, change);
    const reset = iconButton("undo", `Reset ${title(name)} to ${start}`, () => change(start));
    this.#shows.push(({ settings }) => {
      show(settings[name]);
      reset.disabled = settings[name] === start;
    });
    const label = make("label", { htmlFor: `setting-${name}`, title: name }, title(name));
    return make("div", { className: "control" }, label, reset, ...inputs, make("p", { className: "help" }, help));
  }
}
