//! Types of the inner crates that are part of the public API. A change to one of them is a change to the API.

/// Stops the calls of an index: see [`Index::cancelled_by`](crate::Index::cancelled_by).
pub use tokio_util::sync::CancellationToken;
/// What part of a page a passage is from, such as a product's specifications.
pub use unstale_core::ChunkType;
/// The hash of a page's text.
pub use unstale_core::Hash;
/// A moment, which converts to and from `SystemTime` and is serialised as RFC 3339.
pub use unstale_core::Time;
/// Whether a page has text, and if not, why.
pub use unstale_core::page::State as PageState;
/// How close the freshness that a simulated index reported came to the truth.
pub use unstale_core::simulate::Estimate as FreshnessEstimate;
/// What one scheduling policy achieved in a simulation.
pub use unstale_core::simulate::Outcome as SimulationOutcome;
/// A way to schedule checks, for [`simulate`](crate::simulate).
pub use unstale_core::simulate::Policy;
/// How truthful the sitemap of a simulated site is.
pub use unstale_core::simulate::Sitemap as SimulatedSitemap;
/// Whether a passage still stands on its page.
pub use unstale_core::standing::Standing;
/// A sentence that a page no longer has, and what took its place.
pub use unstale_core::standing::foreign::Edit;
/// What an index is doing.
pub use unstale_engine::Activity;
/// The operation that a [`Problem`] or an error recommends.
pub use unstale_engine::Advice;
/// The answer to a question, with the pages that it cites.
pub use unstale_engine::Answer;
/// What an audit found.
pub use unstale_engine::Audit;
/// How an [`Auditor`](crate::Auditor) samples and fetches.
pub use unstale_engine::AuditOptions;
/// What became of one audited row.
pub use unstale_engine::AuditedRow;
/// The embedder that a trial compares with the present one.
pub use unstale_engine::Candidate;
/// Selects rows of the change log. Its `limit` is 0 unless it is set.
pub use unstale_engine::ChangeQuery;
/// What became of one cited passage.
pub use unstale_engine::Checked;
/// A page that an answer cites, and its age.
pub use unstale_engine::Citation;
/// How two versions of a page differ.
pub use unstale_engine::Comparison;
/// How many pages a sync added, changed, removed and so on.
pub use unstale_engine::Counts;
/// What became of a request to delete a record.
pub use unstale_engine::Deleted;
/// The result of comparing a sink with the index.
pub use unstale_engine::Differences;
/// Which way a number changed.
pub use unstale_engine::Direction;
/// How well searches answered some questions.
pub use unstale_engine::Evaluation;
/// Something that an index is doing: see [`Index::observe`](crate::Index::observe).
pub use unstale_engine::Event;
/// Why one source has or lacks a URL.
pub use unstale_engine::Explanation;
/// The file format of an export.
pub use unstale_engine::ExportFormat;
/// How much an export wrote.
pub use unstale_engine::Exported;
/// The form in which a page's text is returned.
pub use unstale_engine::Format as TextFormat;
/// One line of a page's outline.
pub use unstale_engine::Heading;
/// Whether an index or a source is well, failing in part, or breaking a promise.
pub use unstale_engine::Health;
/// Changes and freshness over a span of time, in equal steps.
pub use unstale_engine::History;
/// What [`Index::verify`](crate::Index::verify) may change. By default it only reads.
pub use unstale_engine::Mend as VerifyOptions;
/// A question with no relevant hit among the first five.
pub use unstale_engine::Miss;
/// How a search ranks passages.
pub use unstale_engine::Mode;
/// How far a webhook receiver is behind.
pub use unstale_engine::NotifyLag;
/// The flags of `unstale sync`. By default every page is checked.
pub use unstale_engine::Options as SyncOptions;
/// The status of an index, with each problem as facts.
pub use unstale_engine::Overview;
/// Selects pages. Its `limit` is 0 unless it is set.
pub use unstale_engine::PageQuery;
/// What the index knows of one page, apart from its text.
pub use unstale_engine::PageRecord;
/// One passage of the answer to a standing question.
pub use unstale_engine::Passage;
/// Something that needs attention, with its kind, source and URL.
pub use unstale_engine::Problem;
/// What sort of thing a [`Problem`] is.
pub use unstale_engine::ProblemKind;
/// How far one piece of work has got.
pub use unstale_engine::Progress;
/// What became of the records of one push.
pub use unstale_engine::Pushed;
/// A question, with the pages that answer it.
pub use unstale_engine::Question;
/// All that a sync did, source by source and sink by sink.
pub use unstale_engine::Report as SyncDetails;
/// The figures of an [`Evaluation`] or a [`Trial`].
pub use unstale_engine::Scores;
/// What searches get of the pages that a [`Trouble`] concerns.
pub use unstale_engine::Serving;
/// One of several equal shares of the hosts. It is parsed from text such as `0/4`.
pub use unstale_engine::Shard;
/// How far a sink is behind the index.
pub use unstale_engine::SinkLag;
/// What a sync wrote to one sink.
pub use unstale_engine::SinkReport;
/// What verifying one sink found and mended.
pub use unstale_engine::SinkVerdict;
/// One source of an [`Overview`].
pub use unstale_engine::SourceOverview;
/// What a sync did to one source.
pub use unstale_engine::SourceReport;
/// How fresh one source is, and what is wrong with it.
pub use unstale_engine::SourceStatus;
/// The sort of work that a [`Progress`] is of.
pub use unstale_engine::Stage;
/// A page of which some audited rows are changed or gone.
pub use unstale_engine::StalePage;
/// The share of audited rows that are changed or gone, with its interval.
pub use unstale_engine::StaleShare;
/// How fresh the index is, and what is wrong with it.
pub use unstale_engine::Status;
/// How far a stream is behind.
pub use unstale_engine::StreamStatus;
/// A piece of work that was asked for, and its result.
pub use unstale_engine::Task;
/// What a [`Task`] was asked to do.
pub use unstale_engine::TaskKind;
/// A `[[live]]` API of the configuration.
pub use unstale_engine::Tool as LiveTool;
/// What another embedder gains on a sample of the index.
pub use unstale_engine::Trial;
/// How to try another embedder.
pub use unstale_engine::TrialOptions;
/// One thing that needs attention: what happened, since when, and what is served meanwhile.
pub use unstale_engine::Trouble;
/// What sort of thing a [`Trouble`] is.
pub use unstale_engine::TroubleKind;
/// One text that a page has had.
pub use unstale_engine::Version;
/// A standing question, and its answer now.
pub use unstale_engine::WatchStatus;
/// A site that someone other than the index's owner may add.
pub use unstale_engine::Website;
