// The shapes of the server's replies, as far as the dashboard reads them. `openapi.json` describes them in full.

/**
 * @typedef {"ok" | "degraded" | "broken"} Health
 * @typedef {Record<string, unknown>} Fields
 * @typedef {Record<string, {from: unknown, to: unknown}>} FieldChanges
 *
 * @typedef {{kind: string, health: Health, source: ?string, name: ?string, url: ?string, count: ?number, cause: string,
 *   since: ?string, next_try: ?string, serving: ?("last_good_text" | "nothing" | "keywords_only")}} Trouble
 * @typedef {{name: string, health: Health, location: string, is_website: boolean, max_age_seconds: number,
 *   withhold_after_seconds: ?number, pages: number, stale: number, failing: number, held: number, withheld: number,
 *   failing_since: ?string, last_scanned: ?string, last_changed: ?string, next_scan: ?string, freshness: number,
 *   checks_per_day: number, checks_saved_per_day: number, embeddings_saved: number, stream?: {lag_seconds: ?number},
 *   advice: string[]}} Source
 * @typedef {{name: string, kind: string, collection: string, pending: number, error: ?string, refused: number,
 *   last_delivered: ?string}} Sink
 * @typedef {{name: string, pending: number, dropped: number, error: ?string}} Receiver
 * @typedef {{id: string, url: string, link: string, source: string, title: string, heading: string, text: string,
 *   fields: Fields}} Passage
 * @typedef {{name: string, query: string, expect: ?string, ok: boolean, answer: Passage[], last_changed: ?string}} Watch
 * @typedef {{health: Health, troubles: Trouble[], sources: Source[], sinks: Sink[], notify: Receiver[], watches: Watch[],
 *   has_embedder: boolean, has_chat_model: boolean, folder: string, allows_add: boolean}} Overview
 *
 * @typedef {{checked: number, added: number, changed: number, removed: number, held: number, failed: number}} Counts
 * @typedef {{stage: "checking" | "embedding" | "downloading", name: string, done: number, total: number,
 *   waiting_for: ?string}} Progress
 * @typedef {"check" | "accept_removals" | "remove" | "embed"} TaskKind
 * @typedef {{kind: TaskKind, source: ?string, ended: ?string, counts: ?Counts, error: ?string}} Task
 * @typedef {{now: string, seq: number, requested: string[], progress: Progress[], tasks: Task[]}} Activity
 *
 * @typedef {{since: string, step_seconds: number, added: number[], changed: number[], removed: number[],
 *   freshness: Record<string, (?number)[]>}} History
 * @typedef {{seq: number, at: string, kind: string, url: string, source: string, title: string, diff: string,
 *   fields: FieldChanges}} Change
 * @typedef {{url: string, source: string, title: string, state: string, error: ?string, version: number, hash: ?string,
 *   last_scanned: ?string, last_changed: ?string, next_scan: ?string, withheld: boolean, fields: Fields}} Page
 * @typedef {{url: string, source: string, indexed: boolean, reasons: string[], schedule: ?string, nearest: boolean,
 *   page: ?Page}} Explanation
 * @typedef {{id: number, since: string, until: ?string, title: string, fields: Fields}} Version
 * @typedef {{diff: string, fields: FieldChanges}} Comparison
 *
 * @typedef {Passage & {last_scanned: string, stale: boolean}} Hit
 * @typedef {{hits: Hit[], next_offset?: number, problems?: string[]}} Found
 * @typedef {{number: number, url: string, link: string, title: string, last_scanned: string, stale: boolean}} Citation
 * @typedef {{answer: string, citations: Citation[], problems?: string[]}} Answer
 */

export {};
