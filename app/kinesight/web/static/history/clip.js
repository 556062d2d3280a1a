// The dialog that plays an event's clip, or shows its thumbnail until the clip is ready.

import { byId, setText } from "../dom.js";
import { clockTime } from "../words.js";
import { headline } from "./events.js";

const LEAD_S = 2;
const [dialog, video] = [byId("clip"), byId("clip-video")];

dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
dialog.onclose = () => {
  video.removeAttribute("src");
  video.load(); // which ends the download
};
video.onerror = () => setText(byId("clip-note"), "This clip cannot be played here. It may have been deleted to make room.");

export function showClip(event) {
  const { clip, thumbnail, clip_offset_s, time } = event;
  setText(byId("clip-title"), `${headline(event)} · ${clockTime(time)}`);
  setText(byId("clip-note"), clip ? "" : "The clip is not ready yet.");
  Object.assign(video, { poster: thumbnail ?? "", controls: Boolean(clip) });
  if (clip) video.src = `${clip}#t=${Math.max(0, clip_offset_s - LEAD_S)}`;
  Object.assign(byId("clip-download"), { href: clip ?? "", hidden: !clip });
  dialog.showModal();
}
