// Asks before an action that takes pages away.

import { el, redraw } from "../dom.js";

/** @typedef {{title: string, text: string, label: string, act: () => unknown}} Question */

/** @type {?Question} */
let question = null;

/** Shows the question, and calls its `act` if the user agrees. @param {Question} asked */
export function confirmFirst(asked) {
  question = asked;
  redraw();
  // The dialog opens once it has been drawn, so that the focus goes to its first button.
  requestAnimationFrame(() => document.querySelector("dialog")?.showModal());
}

export function confirmation() {
  const close = () => document.querySelector("dialog")?.close();
  const agree = () => {
    close();
    question?.act();
  };
  return el(
    "dialog",
    { "aria-labelledby": "question" },
    question && el("div", "stack",
      el("h2", { id: "question" }, question.title),
      el("p", {}, question.text),
      el("div", "row end", el("button", { onclick: close }, "Cancel"), el("button", { class: "primary bad", onclick: agree }, question.label))),
  );
}
