// Asks for the token of a server that has one.

import { el, redraw } from "../dom.js";
import { field, form, remark } from "../parts/controls.js";
import { refresh } from "../state/live.js";
import { session } from "../state/session.js";
import { message } from "../text/inline.js";

/** Why what was typed cannot be a token, if it cannot. */
let fault = "";

export function signIn() {
  const refusal = fault || (session.token() !== null && "That is not this index's token.");
  return [
    el("div", "stack narrow welcome",
      el("h1", {}, "Sign in"),
      form(submit, { class: "card roomy" },
        field("Token", { name: "token", type: "password", autocomplete: "current-password", required: true, autofocus: true }),
        el("p", "dim", message("Whoever runs this index has its token, which is under `[server]` in `unstale.toml`. This browser keeps it until you sign out.")),
        refusal && remark("bad", refusal),
        el("div", "row", el("button", "primary", "Sign in")))),
  ];
}

/** @param {Record<string, string>} values */
function submit({ token }) {
  fault = "";
  if (token === "" || /\s/.test(token)) fault = "A token has no spaces in it. Check that you copied only the token.";
  else if (/[^!-~]/.test(token)) fault = "A token has only plain letters, digits and signs, with no accents.";
  if (fault) return redraw();
  session.signIn(token);
  refresh();
}
