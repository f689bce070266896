// One page's story: why it is in or out, when it is checked next and why, its versions, and its text as indexed.

import { el, memo } from "../dom.js";
import { checkButton } from "../parts/buttons.js";
import { card, facts, isWeb, originLink, pending, sourceLink, time } from "../parts/controls.js";
import { statePill } from "../parts/page-list.js";
import { versionCards } from "../parts/versions.js";
import { load, wasCutOff } from "../state/resources.js";
import { adjust, href, press, presses } from "../state/route.js";
import { plainCause, reworded } from "../text/causes.js";
import { fieldValue, until } from "../text/format.js";
import { message } from "../text/inline.js";
import { markdown } from "../text/markdown.js";

/** @import {Explanation, Overview, Page} from "../shapes.js" */
/** @import {Resource} from "../state/resources.js" */

/** A longer text is cut at a blank line near here, until the rest is asked for. */
const CHARACTERS_AT_FIRST = 12_000;

/** @param {Overview} overview @param {URLSearchParams} params */
export function page(overview, params) {
  const url = params.get("url") ?? "";
  /** @type {Resource<{sources: Explanation[]}>} */
  const explained = load("explain", { url }, { isLive: true });
  if (!explained.data) return [el("h1", "unseen", "Page"), pending(explained)];
  const accounts = explained.data.sources;
  const account = accounts.find(({ source }) => source === params.get("source")) ?? accounts.find(({ nearest }) => nearest);
  const others = accounts.filter((other) => other !== account);
  const record = account?.page;
  return [
    el("div", "row",
      el("div", "grow", el("div", "row", el("h1", {}, record ? record.title || "A page with no title" : "This page is not indexed"), record && statePill(record)), originLink(record?.url ?? url)),
      account && checkButton(overview, account.source, { url: account.url })),
    pending(explained),
    account && record ? story(account, record, params.get("at")) : absence(account, url),
    others.length > 0 && el("details", {},
      el("summary", {}, others.length === 1 ? "What the other source says" : `What the ${others.length} other sources say`),
      el("div", "stack", others.map((other) => el("section", "card", el("h2", {}, el("a", { href: href("page", { url, source: other.source }) }, other.source)), reasons(other.reasons))))),
  ];
}

/** @param {string[]} sentences */
const reasons = (sentences) => sentences.map((sentence) => el("p", {}, message(reworded(sentence))));

/** @param {Explanation | undefined} account @param {string} url */
function absence(account, url) {
  if (account) return card(`Why ${account.source} does not have it`, reasons(account.reasons));
  return card("No source covers this address", isWeb(url) && el("div", "row", el("a", { class: "button", href: href("add", { url }) }, "Add it as a site")));
}

/** @param {Explanation} account @param {Page} page @param {?string} link The link of the section to show, if not the whole page. */
function story(account, page, link) {
  const hasText = page.state !== "removed" && page.state !== "skipped";
  const [standing, ...more] = account.reasons.filter((reason) => !account.schedule || !reason.includes(account.schedule));
  const isWell = page.state === "indexed" && !page.withheld;
  const { history, price } = versionCards(page);
  const text = hasText && textCard(page, link);
  const fields = Object.entries(page.fields);
  return [
    !isWell && el("div", `notice ${page.withheld ? "bad" : page.state}`, reasons([standing, ...more])),
    el("div", "columns",
      el("div", "stack",
        card("Checks",
          facts([
            ["Source", sourceLink(page.source)],
            ["Confirmed", time(page.last_scanned)],
            ["Changed", time(page.last_changed)],
            ["Next check", page.next_scan && account.schedule && time(page.next_scan, until)],
          ]),
          account.schedule && el("p", "dim", message(plainCause(account.schedule))),
          isWell && el("details", {}, el("summary", {}, "More about it"), el("div", "stack dim", reasons([standing, ...more])))),
        price,
        fields.length > 0 && card("Fields", facts(fields.map(([name, value]) => [name, fieldValue(value)])))),
      el("div", "stack", link && text, history, !link && text)),
  ];
}

/** @param {Page} page @param {?string} link */
function textCard({ url, source, hash }, link) {
  /** @type {(address: string) => Resource<{text: string, section: ?string}>} */
  const show = (address) => load("show", { url: address, source }, { stamp: `${hash}` });
  const section = link ? show(link) : null;
  // The section may have left the page since it was cited.
  const shown = section && (!section.error || wasCutOff(section)) ? section : show(url);
  const { data } = shown;
  const cut = data && presses("text") === 0 ? data.text.indexOf("\n\n", CHARACTERS_AT_FIRST) : -1;
  return el(
    "section",
    "card",
    el("div", "row",
      el("h2", "grow", data?.section ? "The section, as indexed" : "Its text, as indexed"),
      data?.section && el("button", { onclick: () => adjust({ at: null }) }, "Show the whole page")),
    section && section !== shown && data && el("p", "notice warn", "The page no longer has that section, so this is all of it."),
    pending(shown),
    data && (cut < 0 ? memo(data, () => markdown(data.text)) : markdown(data.text.slice(0, cut))),
    cut >= 0 && el("button", { class: "more", onclick: () => press("text") }, "Show the rest"),
  );
}
