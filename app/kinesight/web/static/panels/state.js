// Whether the page is up to date, and what is wrong if it is not.

import { byId, make, setMessage, setText, whenChanged } from "../dom.js";
import { capital, duration, fileName, sentence } from "../words.js";

const STALLED_S = 3;

// The state's name, and a notice to put over the picture if there is cause for one.
export function stateOf({ playback, waiting_for, idle_s }, hasPicture) {
  const blank = hasPicture ? null : "Waiting for the first frame";
  if (playback) return [playback.paused ? "paused" : "playing", blank];
  if (waiting_for) return ["waiting", `Waiting for ${waiting_for}`];
  if (idle_s > STALLED_S) return ["waiting", blank ?? `No frame for ${duration(idle_s)}`];
  return ["live", blank];
}

// `whole` is dimmed while there is a notice.
export function showState({ pill, note, whole }, state, notice) {
  pill.dataset.state = state;
  setText(pill, capital(state));
  setMessage(note, notice);
  whole.classList.toggle("stale", Boolean(notice));
}

export function problemsOf({ bad_files, failing, keep_problem }) {
  return [
    ...bad_files,
    ...Object.entries(failing).map(([where, cause]) => sentence(`${where}: ${cause}`)),
    ...(keep_problem ? [sentence(`changes will be lost at the next restart: ${keep_problem}`)] : []),
  ];
}

export class State {
  #hasPicture = false;

  greet({ privacy }) {
    byId("privacy").hidden = !privacy;
  }

  status(now) {
    this.#show(...stateOf(now, this.#hasPicture));
    this.#showProblems(problemsOf(now));
  }

  scene({ result: { source, width, height } }) {
    if (!this.#hasPicture) setMessage(byId("notice"), null);
    this.#hasPicture = true;
    byId("source").title = source;
    setText(byId("source"), `${fileName(source)} · ${width}×${height}`);
  }

  lost(cause) {
    this.#show("reconnecting", `${cause} Trying again…`);
  }

  #show(state, notice) {
    showState({ pill: byId("state"), note: byId("notice"), whole: document.body }, state, notice);
  }

  #showProblems = whenChanged((problems) => {
    byId("problems").hidden = !problems.length;
    byId("problems").replaceChildren(...problems.map((text) => make("li", {}, text)));
  });
}
