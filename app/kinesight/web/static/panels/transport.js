// Pause, step and seek, for files.

import { byId, clamp, setText, toast } from "../dom.js";
import { Slider } from "../slider.js";
import { fileName } from "../words.js";

const SHORTCUTS = { " ": "play", ArrowRight: "step", ArrowLeft: "back" };

function clock(t_us, precise) {
  const digits = precise ? 3 : 1;
  const seconds = +(t_us / 1e6).toFixed(digits);
  return `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(digits).padStart(3 + digits, "0")}`;
}

export class Transport {
  #playback = null;
  #result = null;
  #seek;
  #cameByTab = false;

  constructor(link) {
    const send = (move, key) => link.send("playback", move, key).catch((error) => toast(error.message));
    byId("play").onclick = () => {
      this.#showPaused(!this.#playback.paused);
      send({ action: this.#playback.paused ? "pause" : "resume" });
    };
    byId("step").onclick = () => send({ action: "step" });
    byId("back").onclick = () => send({ action: "back" });
    byId("sources").onchange = ({ target }) => send({ action: "open", source: target.selectedIndex });
    const seek = (t_us, isFinal) => send({ action: "seek", t_us, quick: !isFinal }, "seek");
    this.#seek = new Slider({ id: "seek", ariaLabel: "Position", value: 0 }, seek, { jumps: true });
    byId("step").after(this.#seek.element);
    addEventListener("pointerdown", () => (this.#cameByTab = false), true);
    addEventListener("keydown", (event) => this.#shortcut(event));
  }

  greet({ sources }) {
    byId("sources").replaceChildren(...sources.map((name, index) => new Option(`${index + 1}. ${fileName(name)}`)));
    byId("sources").hidden = sources.length < 2;
  }

  status({ playback }, isSettled) {
    byId("transport").hidden = !playback;
    if (!isSettled) return;
    this.#playback = playback;
    if (!playback) return;
    this.#showPaused(playback.paused);
    Object.assign(this.#seek.input, { min: playback.start_us, max: playback.end_us });
    this.#seek.element.hidden = byId("back").hidden = !playback.end_us;
    if (byId("sources").selectedIndex !== playback.source) byId("sources").selectedIndex = playback.source;
    this.#place();
  }

  scene({ result }) {
    this.#result = result;
    this.#place();
  }

  #showPaused(paused) {
    this.#playback.paused = paused;
    byId("transport").classList.toggle("paused", paused);
    byId("play").ariaLabel = paused ? "Play" : "Pause";
  }

  #place() {
    if (!this.#playback || !this.#result) return;
    const { origin_us, end_us, frames } = this.#playback;
    // The time of a window of events is its end, which may lie after the last event.
    const t_us = clamp(this.#result.t_us - origin_us, 0, end_us ?? Infinity);
    const number = this.#result.frame + 1;
    this.#seek.show(t_us);
    setText(byId("clock"), (end_us ? [t_us, end_us] : [t_us]).map((time) => clock(time, end_us && end_us < 2e6)).join(" / "));
    setText(byId("frame"), frames ? `${number} of ${Math.max(number, frames)}` : `Frame ${number}`);
  }

  // A control that was clicked keeps the focus but not these keys. One reached by Tab keeps both.
  #shortcut(event) {
    const { key, target, altKey, ctrlKey, metaKey } = event;
    this.#cameByTab ||= key === "Tab";
    if (!(key in SHORTCUTS && this.#playback) || altKey || ctrlKey || metaKey) return;
    const isTyping = target.matches(key === " " ? "[type=text]" : "[type=text], [type=number]");
    const keepsKeys = target.closest("dialog, #handles") || (this.#cameByTab && target !== document.body);
    if (isTyping || keepsKeys) return;
    event.preventDefault();
    target.blur();
    byId(SHORTCUTS[key]).click();
  }
}
