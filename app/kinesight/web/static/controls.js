// Sliders and switches for whichever settings the server says are live.

import { byId, make, setSlider, setText, toast } from "./dom.js";

const UNITS = { px: "(px)", s: "(s)", ms: "(ms)", us: "(µs)", hz: "(Hz)", nms: "NMS" };

function title(name) {
  const text = name.split("_").map((word) => UNITS[word] ?? word).join(" ");
  return text[0].toUpperCase() + text.slice(1);
}

// Each kind returns its elements, and a function that shows a value from the server.
const KINDS = {
  slider({ name, min, max, step }, change) {
    const number = make("input", { type: "number", step: "any", ariaLabel: `${title(name)}, exactly` });
    const slider = make("input", { type: "range", id: `setting-${name}`, min, max, step });
    slider.oninput = () => {
      setSlider(slider, (number.value = slider.value));
      change(slider.valueAsNumber);
    };
    number.onchange = () => number.value !== "" && change(number.valueAsNumber);
    const show = (value) => {
      slider.max = Math.max(slider.max, value);
      if (!slider.matches(":active")) setSlider(slider, value);
      if (document.activeElement !== number) number.value = value;
    };
    return [[number, slider], show];
  },
  switch({ name }, change) {
    const box = make("input", { type: "checkbox", id: `setting-${name}`, onchange: () => change(box.checked) });
    return [[box], (value) => (box.checked = value)];
  },
  choice({ name, choices }, change) {
    const menu = make("select", { id: `setting-${name}`, onchange: () => change(menu.value) });
    menu.append(...choices.map((choice) => new Option(choice)));
    return [[menu], (value) => (menu.value = value)];
  },
};

export class Controls {
  #send;
  #shows = new Map();

  constructor(send) {
    this.#send = send;
    byId("copy").onclick = copyToml;
  }

  build(groups) {
    this.#shows.clear();
    const cards = groups.map(({ heading, controls }, rank) =>
      make("details", { className: "card", open: rank === 0 }, make("summary", {}, heading), ...controls.map(this.#row)),
    );
    byId("groups").replaceChildren(...cards);
  }

  status({ settings, toml }) {
    for (const [name, show] of this.#shows) show(settings[name]);
    setText(byId("toml"), toml);
  }

  #row = (control) => {
    const { name, help, kind } = control;
    const [inputs, show] = KINDS[kind](control, (value) => this.#send({ [name]: value }));
    this.#shows.set(name, show);
    const label = make("label", { htmlFor: `setting-${name}`, title: `${name}, by default ${control.default}` }, title(name));
    return make("div", { className: "control" }, label, ...inputs, make("p", { className: "help" }, help));
  };
}

// The clipboard API exists only on localhost and HTTPS, and a Pi is usually neither.
function copyToml() {
  getSelection().selectAllChildren(byId("toml"));
  toast(document.execCommand("copy") ? "Copied" : "Selected: now copy it");
}
