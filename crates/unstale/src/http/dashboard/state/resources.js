// Loads what a screen asks for while it is drawn, and keeps the replies for as long as the visit is remembered.

import { redraw } from "../dom.js";
import { Away, Unauthorized, encode, get } from "./api.js";
import { live, restAfter } from "./live.js";
import { press, presses, route } from "./route.js";

/** @import {Query} from "./api.js" */

/**
 * @template T
 * @typedef {{data?: T, error?: Error, isLoading: boolean, stamp?: string, news?: number, due: number}} Resource
 */

/**
 * @typedef {object} Refresh When a reply is loaded again. The old one stays on screen meanwhile.
 * @property {string} [stamp] Whenever this text differs from the last time.
 * @property {boolean} [isLive] Every few seconds, and at once when some work has ended.
 * @property {number} [news] When this number differs from the last time, but only every few seconds.
 */

const LIVE_INTERVAL_MS = 4000;
const RETRY_INTERVAL_MS = 1000;

/** Whether the request failed for a reason that the frame tells of. It is then repeated until it gets through. @param {Resource<unknown>} resource */
export const wasCutOff = ({ error }) => error instanceof Away || error instanceof Unauthorized;

/**
 * Returns the reply to a GET as far as it has come, and has the dashboard drawn again when it arrives.
 * @template T @param {string} path @param {Query} query @param {Refresh} [refresh] @returns {Resource<T>}
 */
export function load(path, query, { isLive = false, stamp = isLive ? live.endings : "", news } = {}) {
  const key = `${path}?${encode(query)}`;
  /** @type {Resource<T>} */
  const resource = route.visit.resources.get(key) ?? { isLoading: false, due: 0 };
  route.visit.resources.set(key, resource);
  const isRepeated = isLive || resource.news !== news || wasCutOff(resource);
  const isDue = resource.stamp !== stamp || (isRepeated && performance.now() > resource.due);
  if (resource.isLoading || !isDue) return resource;

  const began = performance.now();
  Object.assign(resource, { isLoading: true, stamp, news });
  get(path, query)
    .then((data) => Object.assign(resource, { data, error: undefined }))
    .catch((error) => Object.assign(resource, { error }))
    .finally(() => {
      resource.isLoading = false;
      resource.due = performance.now() + restAfter(began, wasCutOff(resource) ? RETRY_INTERVAL_MS : LIVE_INTERVAL_MS);
      redraw();
    });
  return resource;
}

/**
 * @template T
 * @typedef {object} List
 * @property {T[]} replies The batches that have arrived.
 * @property {Resource<T>} last The latest batch that was asked for.
 * @property {(() => void) | null} more Asks for the next batch. It is null at the end of the list.
 */

/**
 * Returns the batches of a long list that the user has asked for so far. Only a list of one batch is refreshed, since
 * a later batch begins where the one before it ended.
 * @template T @param {string} path @param {Query} query
 * @param {(reply: T) => ?Query} next Gives the cursor that follows a batch. @param {Refresh} [refresh]
 * @returns {List<T>}
 */
export function loadList(path, query, next, refresh = {}) {
  const name = `more ${path}?${encode(query)}`;
  /** @type {T[]} */
  const replies = [];
  /** @type {?Query} */
  let cursor = {};
  for (;;) {
    const known = route.visit.resources.get(`${path}?${encode({ ...query, ...cursor })}`);
    /** @type {Resource<T>} */
    const last = load(path, { ...query, ...cursor }, presses(name) === 0 ? refresh : { stamp: known?.stamp });
    if (!last.data) return { replies, last, more: replies.length > 0 ? () => {} : null };
    replies.push(last.data);
    cursor = next(last.data);
    if (!cursor || replies.length > presses(name)) return { replies, last, more: cursor && (() => press(name)) };
  }
}
