// The live settings as TOML, to paste into a settings file.

import { byId, setText, toast } from "../dom.js";

export class Export {
  constructor(link) {
    byId("copy").onclick = async () => {
      document.activeElement.blur(); // Safari leaves the focus, and so a typed value unsent
      await link.settled();
      // The clipboard API exists only on localhost and HTTPS, and a Pi is usually neither.
      getSelection().selectAllChildren(byId("toml"));
      toast(document.execCommand("copy") ? "Copied" : "Selected: press Copy again");
    };
  }

  greet({ camera }) {
    setText(byId("paste-at"), camera ? "under this camera’s heading" : "at the top");
  }

  status({ toml, kept }) {
    setText(byId("toml"), toml);
    setText(byId("kept"), kept ? "Changes are saved, and last through a restart." : "Changes last until Kinesight stops.");
  }
}
