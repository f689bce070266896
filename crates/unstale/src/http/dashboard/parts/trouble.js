// Words each kind of trouble: what happened, since when, what is served meanwhile, and the button that helps.

import { el } from "../dom.js";
import { isRunning, retryEmbedder } from "../state/actions.js";
import { href } from "../state/route.js";
import { plainCause } from "../text/causes.js";
import { counted, duration, until } from "../text/format.js";
import { message } from "../text/inline.js";
import { checkButton, removeButton, removeCommand } from "./buttons.js";
import { HEALTH_TONES, action, facts, pageLink, time } from "./controls.js";
import { isUnreachable } from "./source-facts.js";

/** @import {Child, Children} from "../dom.js" */
/** @import {Overview, Trouble} from "../shapes.js" */

/**
 * @typedef {object} Wording
 * @property {string} title
 * @property {string} [text] What it means, if the title does not say.
 * @property {?string} [cause] Stands for the server's cause. With null, none is shown.
 * @property {string} [meanwhile] Stands for the words of `serving`.
 * @property {Children} [buttons]
 * @property {Child} [more] Anything that goes below the rest.
 */

const SERVING = {
  last_good_text: "The last good text is served.",
  nothing: "Searches do not find these pages.",
  keywords_only: "New text is found only by its exact words, and not by its meaning.",
};

/** @param {string} label @param {string} address @param {string} [look] */
const linkButton = (label, address, look = "") => el("a", { class: `button ${look}`, href: address }, label);

/** @param {Trouble} trouble @param {Overview} overview @returns {Wording} */
function wording(trouble, overview) {
  const { source: name, name: follower } = trouble;
  const count = trouble.count ?? 0;
  const source = overview.sources.find((candidate) => candidate.name === name);
  const pages = `${counted(count, "page")} of ${name}`;
  const are = count === 1 ? "is" : "are";
  const retry = checkButton(overview, name, { label: "Try again now", look: "primary" });
  switch (trouble.kind) {
    case "failing":
      return {
        title: source && isUnreachable(source) ? `${name} is unreachable` : `${pages} cannot be checked`,
        buttons: [retry, linkButton("See the pages", href("pages", { source: name, state: "failing" }))],
      };
    case "held":
      return {
        title: `${pages} ${count === 1 ? "seems" : "seem"} to be gone`,
        text: "A loss like this is often a site's bad day, so the removal is held until you consent or the pages come back.",
        buttons: [linkButton(`Review ${counted(count, "held page")}`, href("held", { source: name }), "primary"), checkButton(overview, name, { label: "Check again" })],
      };
    case "withheld":
      return {
        title: `${pages} ${are} hidden from search`,
        cause: `This source hides text that has not been confirmed for ${duration(source?.withhold_after_seconds ?? 0)}. Each page returns as soon as a check of it succeeds`,
        buttons: [retry],
      };
    case "stale":
      return { title: `${pages} ${are} overdue`, text: `Each page was promised a check within ${duration(source?.max_age_seconds ?? 0)}.`, buttons: [checkButton(overview, name, { look: "primary" })] };
    case "unreadable":
      return { title: `${name} cannot be read`, buttons: [retry] };
    case "unread":
      return { title: `Reading ${name} for the first time`, text: "Each page can be searched as soon as it is read.", cause: null };
    case "paused":
      return {
        title: `${name} is paused`,
        cause: "It is no longer in `unstale.toml`, so its pages are not checked. Put it back there to carry on",
        meanwhile: `Searches still find its ${counted(count, "page")}, however old.`,
        buttons: [linkButton("See the pages", href("pages", { source: name })), overview.allows_add && removeButton(name ?? "", count)],
        more: !overview.allows_add && removeCommand(overview, name ?? ""),
      };
    case "refused_edit":
      return { title: "An edit of unstale.toml was refused", text: `Mend the file in ${overview.folder}, and it is read again by itself.`, meanwhile: "The settings from before the edit are in force." };
    case "embedder":
      return {
        title: "The embedder is failing",
        text: `It prepares text for search by meaning, and ${counted(count, "passage")} ${are} waiting for it. It is tried again at least every 2 minutes.`,
        buttons: [action("Try again now", isRunning("embed", null) && "Trying…", retryEmbedder, "primary")],
      };
    case "awaiting_vectors":
      return { title: "Search by meaning is being prepared", cause: null };
    case "sink":
      return { title: `The sink ${follower} is ${count > 0 ? `${counted(count, "page")} behind` : "out of reach"}`, meanwhile: "That database has an older copy of the index. Nothing is lost, and it is tried again by itself." };
    case "receiver": {
      const dropped = overview.notify.find((receiver) => receiver.name === follower)?.dropped;
      const meanwhile = dropped ? `${counted(dropped, "event")} grew too old to keep. The rest will be sent in order.` : "The events are kept, and will be sent in order.";
      return { title: `${counted(count, "event")} could not be sent to ${follower}`, meanwhile };
    }
    case "watch": {
      const watch = overview.watches.find((candidate) => candidate.name === follower);
      return { title: `The answer to ${follower} is not as expected`, cause: `No passage for “${watch?.query}” holds “${watch?.expect}”`, buttons: [linkButton("See the answer", href("questions"), "primary")] };
    }
    default:
      if (source?.pages === 0) return { title: `Nothing of ${name} is indexed`, buttons: [retry] };
      return { title: name ? `${name} needs attention` : "The index needs attention", buttons: [retry] };
  }
}

/** @param {Trouble} trouble @param {Overview} overview @param {"h1" | "h2"} [heading] */
export function troubleCard(trouble, overview, heading = "h2") {
  const { kind, source, name, url, since, next_try, serving, health } = trouble;
  const { title, text, cause = trouble.cause, meanwhile = serving && SERVING[serving], buttons = [], more } = wording(trouble, overview);
  return el(
    "section",
    { key: `${kind} ${source} ${name} ${kind === "other" || kind === "unreadable" || kind === "stale" ? trouble.cause : ""}`, class: `trouble ${health === "ok" ? "info" : HEALTH_TONES[health]}` },
    el(heading, "dot", title),
    text && el("p", {}, text),
    facts([
      ["Why", cause && el("span", "lines", message(plainCause(cause)))],
      [trouble.count === 1 || kind === "watch" ? "Page" : "For example", url && pageLink({ url, title: "", source: source ?? undefined })],
      [kind === "held" ? "Last seen" : "Since", since && time(since)],
      ["Meanwhile", meanwhile],
      ["Next try", next_try && time(next_try, until)],
    ]),
    buttons.some(Boolean) && el("div", "row", buttons),
    more,
  );
}

/**
 * Tells beside results of each trouble that keeps pages out of them, or that makes them older than they seem.
 * @param {Overview} overview @param {?string} source The source that was searched, if only one was. @param {boolean} usesMeaning
 */
export function troubleNotes(overview, source, usesMeaning) {
  const bears = (/** @type {Trouble} */ trouble) => {
    if (trouble.serving === "keywords_only") return usesMeaning;
    const isKnown = trouble.kind === "failing" && overview.troubles.some((other) => other.kind === "withheld" && other.source === trouble.source);
    return (trouble.serving === "nothing" || trouble.kind === "paused") && !isKnown && (!source || trouble.source === source);
  };
  return overview.troubles.filter(bears).map((trouble) => {
    const { title, cause = trouble.cause, meanwhile = trouble.serving && SERVING[trouble.serving] } = wording(trouble, overview);
    const why = cause && `${plainCause(cause)} `;
    return el("p", `notice ${trouble.health === "ok" ? "info" : "warn"}`, el("a", { href: href("") }, el("strong", {}, title)), ". ", why && message(why), trouble.kind !== "withheld" && meanwhile);
  });
}
