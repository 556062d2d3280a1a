// The form for drawing or changing one shape. It stays open until the server has the change.

import { byId, setMessage, setText, toast } from "../dom.js";
import { Draft } from "./draft.js";
import { Handles } from "./handles.js";
import { inFractions, TABLES } from "./tables.js";

const HINTS = {
  polygon: "Drag a corner or the whole shape. Tap to add a corner.",
  line: "The arrow points the way in. Drag an end or the whole line.",
  rest: "Cover the place where a sleeper’s body appears. Leave out the floor, or a fall there raises no alert.",
};

// Footprints around a bed enclose the floor on which one would fall, and a poster leaves none to go by.
const WITHOUT_PICTURE = {
  zones: "There is no picture: walk through the room, and draw around your footprints.",
  lines: "There is no picture: walk through the room, and draw across your footprints.",
  ignore: "There is no picture: draw around the skeleton that is no person.",
  rest: "There is no picture: lie down there, and draw around your skeleton.",
};

export class Editor {
  #screen;
  #send;
  #handles;
  #saving = false;

  constructor(screen, send) {
    this.#screen = screen;
    this.#send = send;
    this.#handles = new Handles(screen);
    byId("shape-undo").onclick = () => screen.draft.undo();
    byId("shape-flip").onclick = () => screen.draft.reshape(screen.draft.corners.toReversed());
    byId("shape-remove").onclick = () => screen.draft.removeCorner();
    byId("shape-rest").onchange = () => this.#refresh();
    byId("shape-cancel").onclick = () => this.#setDraft(null);
    byId("editor").onsubmit = (event) => {
      event.preventDefault();
      this.#save(screen.draft);
    };
    addEventListener("keydown", ({ key, isComposing, target }) => {
      if (key === "Escape" && !isComposing && !target.closest("dialog")) this.#setDraft(null);
    });
  }

  open(shape) {
    const { scene, style } = this.#screen;
    if (!scene) return toast("There is nothing to draw on until the first frame has come.");
    const corners = inFractions(shape.corners ?? [], scene.result, style);
    const draft = new Draft({ ...shape, corners }, () => this.#refresh());
    setText(byId("editor-title"), `${draft.isNew ? "New" : "Edit"} ${TABLES[shape.table].noun}`);
    byId("shape-name").value = shape.name ?? "";
    byId("shape-rest").checked = draft.rest;
    byId("shape-rest-row").hidden = shape.table !== "zones";
    byId("shape-flip").hidden = shape.table !== "lines";
    byId("shape-remove").hidden = shape.table === "lines";
    this.#setDraft(draft);
    for (const scrolled of [document.documentElement, byId("side")]) scrolled.scrollTop = 0;
  }

  #setDraft(draft) {
    this.#screen.draft = draft;
    document.body.classList.toggle("editing", Boolean(draft));
    this.#refresh();
  }

  #refresh() {
    const { draft, scene } = this.#screen;
    this.#screen.draw();
    this.#handles.show();
    if (!draft) return;
    const isRest = draft.table === "zones" && byId("shape-rest").checked;
    const step = draft.isComplete ? HINTS[draft.isFull ? "line" : "polygon"] : TABLES[draft.table].hint;
    const next = isRest ? HINTS.rest : step;
    setText(byId("shape-hint"), scene.available.length ? next : `${next} ${WITHOUT_PICTURE[isRest ? "rest" : draft.table]}`);
    setMessage(byId("shape-error"), null);
    setText(byId("shape-save"), this.#saving ? "Saving…" : "Save");
    byId("shape-save").disabled = this.#saving || !draft.isComplete;
    byId("shape-undo").disabled = !draft.isReshaped;
    byId("shape-flip").disabled = !draft.isComplete;
    byId("shape-remove").disabled = !draft.canRemoveCorner;
  }

  async #save(draft) {
    this.#saving = true;
    this.#refresh();
    const failure = await this.#sendChanges(draft).catch((error) => error);
    this.#saving = false;
    const isOpen = this.#screen.draft === draft;
    this.#setDraft(isOpen && !failure ? null : this.#screen.draft);
    if (!failure) return;
    if (!isOpen) return toast(`The ${TABLES[draft.table].noun} was not saved. ${failure.message}`);
    const isOrphan = !draft.isNew && !this.#screen.shapes.some((shape) => draft.isOf(shape));
    if (isOrphan) draft.name = undefined;
    setMessage(byId("shape-error"), `Not saved. ${failure.message}${isOrphan ? " Save again to add it anew." : ""}`);
  }

  // Only what was changed is sent, so that somebody else's change to the same shape stands.
  async #sendChanges(draft) {
    const { table, name, corners } = draft;
    const [typed, rest] = [byId("shape-name").value, byId("shape-rest").checked];
    if (draft.isNew) return this.#send({ action: "add", table, name: typed, corners, rest });
    const changes = { ...(draft.isReshaped && { corners }), ...(rest !== draft.rest && { rest }) };
    const edits = [];
    if (Object.keys(changes).length) edits.push({ action: "change", table, name, ...changes });
    if (typed !== name) edits.push({ action: "rename", table, name, new_name: typed });
    for (const edit of edits) await this.#send(edit);
  }
}
