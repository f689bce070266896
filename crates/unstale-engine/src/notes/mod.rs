//! Defines every note that the engine keeps in the store: its name, its type and its encoding.
//!
//! A note is a small named value. Names and encodings are part of the store's format, so a released one never changes,
//! and a new field needs a default. The notes under `source/NAME/` are deleted with that source.

mod note;

use std::collections::BTreeSet;
use std::time::Duration;

pub use note::Note;
use serde::{Deserialize, Serialize};
use unstale_core::alias::SessionParameters;
use unstale_core::config::{EmbedderKind, Pooling};
use unstale_core::guard::{Decline, Symptom};
use unstale_core::schedule::Scheduler;
use unstale_core::{Fields, Hash, Time};
use unstale_net::sink::OwnKeys;
use unstale_store::Fence;
use url::Url;

use crate::ProblemKind;

/// The start of the name of each receiver's [`webhook_cursor`].
pub const WEBHOOK_CURSORS: &str = "notify/";
/// The start of the name of each [`worker_heartbeat`].
pub const WORKER_HEARTBEATS: &str = "configuration/";

fn of_source(source: &str, name: &str) -> String {
    format!("source/{source}/{name}")
}

/// The source's last full pass. Each shard of a list has its own.
pub fn last_pass(source: &str, shard: Option<String>) -> Note<PassRecord> {
    Note::json(of_source(source, &shard.map_or("pass".into(), |shard| format!("pass {shard}"))))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PassRecord {
    pub started: Time,
    /// The hash of the settings that decide which pages the source has, and what they say.
    pub settings: i64,
    /// When the next full pass is due. It is `None` for a source that is kept fresh page by page.
    pub next: Option<Time>,
    /// The interval that `next` was planned with.
    pub wait: Duration,
    pub problems: Vec<String>,
    /// The kind of each of the `problems`.
    pub problem_kinds: Vec<ProblemKind>,
}

/// The latest time at which the source was worked on, by which a clock that has gone back is noticed.
pub fn latest_time(source: &str) -> Note<Time> {
    Note::text(of_source(source, "latest time"))
}

/// What the scheduler has learned of the source.
pub fn scheduler(source: &str) -> Note<Scheduler> {
    Note::json(of_source(source, "schedule"))
}

/// The source's round, while other workers may help with it.
pub fn open_round(source: &str) -> Note<OpenRound> {
    Note::json(of_source(source, "round"))
}

#[derive(Serialize, Deserialize)]
pub struct OpenRound {
    /// The source's lease, as the worker that leads the round holds it.
    pub leader: Fence,
    pub cursor: RoundCursor,
    /// The lease of each helper that has joined has a number below this.
    pub helpers: usize,
    /// How many pages the helpers have taken.
    pub pages_of_helpers: usize,
}

/// How far a round has got. A place among pages is a page's `next_scan` and its id.
#[derive(Clone, Serialize, Deserialize)]
pub struct RoundCursor {
    /// The round has the pages that were due at this time.
    pub started: Time,
    /// Under a budget, pages that were last tried by this time are about to exceed `max_age`, and come first.
    pub promised_by: Option<Time>,
    /// The place among those pages. It is `None` once all have been taken.
    pub promised: Option<(Time, i64)>,
    /// The place among the other pages that are due. It is `None` once all have been taken.
    pub due: Option<(Time, i64)>,
    /// In a shared round, how many more checks the budget allows.
    pub allowance: Option<usize>,
}

/// When the user last consented to the source's removals.
pub fn consented(source: &str) -> Note<Time> {
    Note::text(of_source(source, "consented"))
}

/// What the source has lost since the user last consented to its removals.
pub fn decline(source: &str) -> Note<Decline> {
    Note::json(of_source(source, "decline"))
}

/// The ways in which the source's held pages were lost, as the user was last shown them.
pub fn held_symptoms(source: &str) -> Note<BTreeSet<Symptom>> {
    Note::json(of_source(source, "held_symptoms"))
}

/// The path at which the source has found documents.
pub fn documents_place(source: &str) -> Note<String> {
    Note::text(of_source(source, "documents"))
}

/// The path or URL at which the source has found records.
pub fn records_place(source: &str) -> Note<String> {
    Note::text(of_source(source, "records"))
}

/// A fingerprint of each file of records that need not be read again.
pub fn imported_files(source: &str) -> Note<BTreeSet<i64>> {
    Note::json(of_source(source, "delivered"))
}

/// How far the source's API has been read, if it can list what changed since a time.
pub fn api_listing(source: &str) -> Note<ApiListing> {
    Note::json(of_source(source, "api listing"))
}

#[derive(Serialize, Deserialize)]
pub struct ApiListing {
    /// When the last full listing began.
    pub full: Time,
    /// When the last listing of any kind began.
    pub latest: Time,
    /// The milliseconds by which the server's clock was behind ours.
    pub lag: i64,
    /// The hash of the settings with which it was read.
    pub settings: i64,
}

/// This is set if the source's table files, such as CSV, last ended in a line break. A file that lacks one may then
/// have been cut short.
pub fn ends_in_line_break(source: &str) -> Note<bool> {
    Note::text(of_source(source, "ends in a line break"))
}

/// Where the source's `url` led, and whether it is a site, a sitemap or a feed. It is stored so that an outage or a
/// passing redirect cannot change it.
pub fn landing(source: &str) -> Note<Landing> {
    Note::json(of_source(source, "landing"))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub configured: Url,
    /// Where the configured URL led, after its redirects.
    pub landed: Url,
    pub shape: Shape,
}

/// How a source on the web names its pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// The pages lie under one folder of a site, and are found by its links and listings.
    Site,
    /// A sitemap lists the pages, which must be on its own host.
    Sitemap,
    /// A feed or an llms.txt lists the pages, which may be on any public host.
    Feed,
    /// The configuration lists the pages.
    Named,
}

/// Why the source's sitemaps and feeds could not all be read last time.
pub fn listing_failure(source: &str) -> Note<String> {
    Note::text(of_source(source, "listing failure"))
}

/// The parameters that the source's site uses for session ids.
pub fn session_ids(source: &str) -> Note<SessionIds> {
    Note::json(of_source(source, "session parameters"))
}

#[derive(Serialize, Deserialize)]
pub struct SessionIds {
    /// The source's `url` when the parameters were learned. They are ignored once that changes.
    pub site: Url,
    pub parameters: SessionParameters,
}

/// How far the source's stream has been stored, in a form that only the stream's client reads.
pub fn stream_position(source: &str) -> Note<String> {
    Note::text(of_source(source, "position"))
}

/// The `where` under which the source's stream has been stored, if it had any.
pub fn stream_filters(source: &str) -> Note<Vec<String>> {
    Note::json(of_source(source, "where"))
}

/// The row of a table with this key, while it does not pass `where`. An update omits large values that did not change,
/// so the row could not be made whole without this when it passes again.
pub fn stream_left_out_row(source: &str, key: &str) -> Note<serde_json::Map<String, serde_json::Value>> {
    Note::json(of_source(source, &format!("left-out/{:.32}", Hash::of(key).to_string())))
}

/// This is set while a topic is being read from its start.
pub fn stream_reread(source: &str) -> Note<Reread> {
    Note::json(of_source(source, "reread"))
}

#[derive(Deserialize, Serialize)]
pub struct Reread {
    pub began: Time,
    /// False if some messages have expired or could not be read. A record with no message may then still exist.
    pub is_whole: bool,
}

/// Returns the name of the note that has the web address of a row's key, or the key of a web address.
pub fn stream_pair_name(source: &str, url: &str) -> String {
    of_source(source, &format!("pair/{:.32}", Hash::of(url).to_string()))
}

/// Returns the name of the note that has the id which a message with this key last wrote.
pub fn id_of_key_name(source: &str, key: &str) -> String {
    of_source(source, &format!("id-of/{:.32}", Hash::of(key).to_string()))
}

/// Returns the name of the note that has the key of the message which last wrote this id.
pub fn key_of_id_name(source: &str, id: &str) -> String {
    of_source(source, &format!("key-of/{:.32}", Hash::of(id).to_string()))
}

/// Why the last attempt to embed left chunks without vectors.
pub fn embedder_failure() -> Note<EmbedderFailure> {
    Note::json("embedder/failure".into())
}

#[derive(Serialize, Deserialize)]
pub struct EmbedderFailure {
    /// When the first of the failures in a row took place.
    pub since: Time,
    pub cause: String,
}

/// How the model with this identity embeds queries. Searches need this while a newly configured model replaces it.
pub fn query_settings(identity: &str) -> Note<QuerySettings> {
    Note::json(format!("model/{identity}"))
}

/// The part of an `[embedder]` table that decides a query's vector. It has no address and no key.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct QuerySettings {
    pub kind: EmbedderKind,
    /// A hash of the server's origin, which tells whether the configuration still names the same server.
    pub server: i64,
    pub model: Option<String>,
    pub dimensions: Option<usize>,
    pub query_prefix: Option<String>,
    pub pooling: Option<Pooling>,
    #[serde(default)]
    pub window: Option<usize>,
}

/// The vector of a standing question under one model, so that asking it again costs no call to the embedder.
pub fn question_vector(model: &str, prefixed_query: &str) -> Note<Vec<f32>> {
    Note::json(format!("question/{:.32}", Hash::of_parts([model, prefixed_query]).to_string()))
}

/// The answer that the watch of this name had when it was last asked.
pub fn known_answer(watch: &str) -> Note<KnownAnswer> {
    Note::json(format!("watch/{watch}"))
}

#[derive(Serialize, Deserialize)]
pub struct KnownAnswer {
    /// A hash of the watch's `query`, `filters` and `k`.
    pub question: i64,
    pub expect: Option<String>,
    pub is_as_expected: bool,
    /// The id of each hit, whether or not it bears on the question.
    pub hits: Vec<String>,
    pub passages: Vec<Passage>,
    /// The store's `touched` counter, and its number of chunks without a vector, when the question was asked.
    pub touched: i64,
    pub pending: usize,
    /// The answer has taken in all changes up to this `seq`, which was the latest at the time `at`.
    pub seq: i64,
    pub at: Time,
    pub changed: Option<Time>,
}

/// One passage of the answer to a standing question.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passage {
    /// The chunk's id.
    pub id: String,
    /// The page's address.
    pub url: String,
    /// Where a reader finds the passage.
    pub link: String,
    /// The name of the page's source.
    pub source: String,
    /// The page's title.
    pub title: String,
    /// The headings above the passage, as `A > B`.
    pub heading: String,
    /// The passage, in Markdown.
    pub text: String,
    /// Typed values of the page or record, such as `price`.
    pub fields: Fields,
}

/// The payload keys that unstale has written to the sink.
pub fn sink_keys(sink: &str) -> Note<OwnKeys> {
    Note::json(format!("sink/{sink}/keys"))
}

/// How far the receiver has got. `receiver` is a hash of its URL.
pub fn webhook_cursor(receiver: &str) -> Note<Cursor> {
    Note::json(format!("{WEBHOOK_CURSORS}{receiver}")).essential()
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// The last event that the receiver took.
    pub seq: i64,
    pub error: Option<String>,
    /// The end of the wait that the receiver asked for.
    pub not_before: Option<Time>,
    /// Whether the receiver answered 410, which asks a sender to stop.
    #[serde(default)]
    pub gone: bool,
}

/// How many events the receiver has lost since it last caught up.
pub fn dropped_events(receiver: &str) -> Note<usize> {
    Note::text(format!("dropped-events/{receiver}"))
}

/// When history was last pruned.
pub fn pruned() -> Note<Time> {
    Note::text("pruned".into())
}

/// When a worker was last seen running. `worker` begins with the fingerprint of its configuration.
pub fn worker_heartbeat(worker: &str) -> Note<Time> {
    Note::text(format!("{WORKER_HEARTBEATS}{worker}"))
}
