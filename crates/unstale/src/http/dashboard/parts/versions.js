// A page's versions: the difference between any two, and the history of its price.

import { el } from "../dom.js";
import { load, loadList } from "../state/resources.js";
import { adjust, href, route } from "../state/route.js";
import { counted, moment } from "../text/format.js";
import { difference } from "./change.js";
import { priceChart } from "./charts.js";
import { action, card, pending } from "./controls.js";

/** @import {Comparison, Page, Version} from "../shapes.js" */
/** @import {List, Resource} from "../state/resources.js" */

const BATCH_SIZE = 100;

/** @param {Page} page */
export function versionCards(page) {
  const { url, source, hash, state } = page;
  /** @type {List<{versions: Version[], next: ?number}>} */
  const list = loadList("versions", { url, source, limit: BATCH_SIZE }, ({ next }) => (next === null ? null : { before: next }), { stamp: `${hash} ${state}` });
  const versions = list.replies.flatMap((reply) => reply.versions);
  const log = el("a", { class: "button", href: href("changes", { url, source }) }, "See its changes");
  const history = el(
    "section",
    "card",
    el("div", "row", el("h2", "grow", list.more ? `The latest ${versions.length} versions` : counted(versions.length, "version")), log),
    versions.length > 1 && comparison(page, versions),
    list.more && action("Load older versions", list.last.isLoading && "Loading…", list.more, "more"),
  );
  const hasHistory = versions.length > 1 || (versions.length > 0 && state === "removed");
  return { history: hasHistory ? history : list.last.error && pending(list.last), price: priceCard(versions) };
}

/** Compares the two versions that the address names, or else the last two. @param {Page} page @param {Version[]} versions Newest first. */
function comparison({ url, source }, versions) {
  const chosen = (/** @type {string} */ name) => versions.find(({ id }) => `${id}` === route.params.get(name));
  const from = chosen("from") ?? versions[1];
  const to = chosen("to") ?? versions[0];
  const select = (/** @type {string} */ label, /** @type {string} */ name, /** @type {Version} */ version) => {
    const options = versions.map(({ id, since, until }) => el("option", { key: id, value: id }, `${moment(since)}${until ? "" : " (current)"}`));
    const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => adjust({ [name]: target.value });
    return el("label", "grow", label, el("select", { value: version.id, onchange }, options));
  };
  /** @type {Resource<Comparison>} */
  const compared = load("diff", { url, source, from: from.id, to: to.id });
  const isSame = compared.data?.diff === "" && Object.keys(compared.data.fields).length === 0;
  return [
    el("div", "row controls", select("Compare", "from", from), select("With", "to", to)),
    pending(compared),
    isSame && el("p", "dim", "These two have the same text and fields."),
    compared.data && difference(compared.data, `diff ${from.id} ${to.id}`),
  ];
}

/** Prices in an earlier currency are left out, as they cannot share an axis. @param {Version[]} versions Newest first. */
function priceCard(versions) {
  const priced = versions.flatMap(({ fields: { price, currency }, since, until }) => (typeof price === "number" ? [{ price, currency, since, until }] : []));
  if (priced.length === 0) return null;
  const { currency } = priced[0];
  return card(currency ? `Price in ${currency}` : "Price", priceChart(priced.filter((one) => one.currency === currency).reverse()));
}
