// The live settings as TOML, to paste into a settings file.

import { byId, setText, toast } from "../dom.js";

function withValues(toml, values) {
  return toml.replace(/^(\w+) = .*$/gm, (line, name) => (name in values ? `${name} = ${JSON.stringify(values[name])}` : line));
}

export class Export {
  constructor(link) {
    // A browser lets a page copy only during the click, which is no time to wait for the server.
    byId("copy").onclick = () => {
      document.activeElement.blur(); // Safari leaves the focus, and so a typed value unsent
      setText(byId("toml"), withValues(byId("toml").textContent, link.pendingSettings));
      // The clipboard API exists only on localhost and HTTPS, and a Pi is usually neither.
      getSelection().selectAllChildren(byId("toml"));
      toast(document.execCommand("copy") ? "Copied" : "Selected: now copy it");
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
