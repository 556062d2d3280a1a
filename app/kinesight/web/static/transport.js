// Pause, step and seek, for files.

import { byId, setSlider, setText } from "./dom.js";

function clock(t_us, precise) {
  const digits = precise ? 3 : 1;
  const seconds = +(t_us / 1e6).toFixed(digits);
  return `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(digits).padStart(3 + digits, "0")}`;
}

export class Transport {
  #playback = null;

  constructor(send) {
    const [play, step, seek] = ["play", "step", "seek"].map(byId);
    play.onclick = () => send({ action: this.#playback.paused ? "resume" : "pause" });
    step.onclick = () => send({ action: "step" });
    seek.oninput = () => {
      setSlider(seek, seek.value);
      send({ action: "seek", t_us: seek.valueAsNumber });
    };
    addEventListener("keydown", (event) => {
      const button = { " ": play, ArrowRight: step }[event.key];
      if (button && this.#playback && event.target === document.body) {
        event.preventDefault();
        button.click();
      }
    });
  }

  status({ playback }) {
    this.#playback = playback;
    byId("transport").hidden = !playback;
    if (!playback) return;
    byId("transport").classList.toggle("paused", playback.paused);
    byId("play").ariaLabel = playback.paused ? "Play" : "Pause";
    Object.assign(byId("seek"), { max: playback.duration_us, hidden: !playback.duration_us });
    if (playback.paused) this.#place(playback.position_us);
  }

  scene({ t_us }) {
    if (this.#playback) this.#place(t_us - this.#playback.origin_us);
  }

  #place(t_us) {
    const { duration_us } = this.#playback;
    if (!byId("seek").matches(":active")) setSlider(byId("seek"), t_us);
    const times = duration_us ? [t_us, duration_us] : [t_us];
    setText(byId("clock"), times.map((time) => clock(time, duration_us < 2e6)).join(" / "));
  }
}
