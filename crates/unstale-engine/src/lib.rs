//! The services that join fetching, deciding and storing. They hold no SQL and no HTTP client of their own.
//!
//! The modules form layers, and each uses only those that are listed before it. A test holds them to that.
//!
//! | Layer | Does |
//! |---|---|
//! | The single files, and `notes` | What every service needs: the [`Context`], the clock, leases, errors and problems |
//! | `ingest` | Plans what each check found, asks the guard, and commits |
//! | `sources` | One [`Connector`] for each kind of source |
//! | `follow` | What follows a commit: embedding, sinks and webhooks |
//! | `sync` | Decides which sources and pages to check now, and runs the layers above for them |
//! | `query` | Search, questions, status, and the other ways to read the index |
//! | `audit` | Checks another pipeline's rows at their origins, with no index |
//! | `engine`, `daemon` | Puts the services together, and runs them for ever |

mod activity;
mod advice;
mod audit;
mod clock;
mod compute;
mod context;
mod daemon;
mod engine;
mod error;
mod event;
mod follow;
mod ingest;
mod lease;
mod lock;
mod migrate;
mod notes;
mod problem;
mod query;
mod report;
mod settings;
mod sources;
mod sync;

pub use activity::{Progress, Stage, Task, TaskKind};
pub use advice::Advice;
pub use audit::{Audit, AuditInput, AuditOptions, AuditedRow, StalePage, StaleShare, audit};
pub use clock::{Clock, now};
pub use context::Context;
pub use daemon::Daemon;
pub use engine::{Engine, Setup};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Observer};
pub use follow::sinks::{Differences, Mend, SinkLag, SinkReport, SinkVerdict};
pub use follow::webhooks::NotifyLag;
pub use ingest::{Evidence, Options, Run, Shard};
pub use notes::Passage;
pub use problem::{Problem, ProblemKind};
pub use query::ask::{Answer, Citation};
pub use query::check::Checked;
pub use query::eval::{Candidate, Evaluation, Miss, Question, Scores, Trial, TrialOptions, read_questions};
pub use query::explain::Explanation;
pub use query::export::{ExportFormat, Exported};
pub use query::ledger::{Format, PageRecord};
pub use query::search::{Found, Hit, Mode, Search};
pub use query::show::Heading;
pub use query::status::{
    Activity, Health, History, Overview, Serving, SourceOverview, SourceStatus, Status, Trouble, TroubleKind,
};
pub use query::versions::{Comparison, Version};
pub use query::watch::WatchStatus;
pub use report::{Counts, SourceReport};
pub use settings::Settings;
pub use sources::records::{Deleted, Pushed};
pub use sources::site::extract_one;
pub use sources::{Access, ChangeStream, Connector, Listed, PageChecker, PageChecks, StreamStatus, Urgency, Website};
pub use sync::Report;
pub use unstale_net::chat::Tool;
pub use unstale_net::webhook::is_signed;
pub use unstale_store::{ChangeQuery, Direction, PageQuery};
