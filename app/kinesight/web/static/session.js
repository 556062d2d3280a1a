// The button that makes this browser forget the token.

import { call } from "./api.js";
import { byId, toast } from "./dom.js";

export async function offerSignOut() {
  if (location.search) history.replaceState(null, "", location.pathname); // it may hold a token
  const button = byId("sign-out");
  button.onclick = () =>
    call("api/session", undefined, "DELETE").then(
      () => location.reload(),
      (error) => toast(error.message),
    );
  const session = await call("api/session").catch(() => null);
  if (session) button.hidden = !session.signed_in;
}
