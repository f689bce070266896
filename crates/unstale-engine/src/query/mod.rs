//! The ways to read an index. Only a search with `max_age` asks an origin, and it does so through the `sync` layer.

mod arrange;
pub mod ask;
pub mod check;
pub mod eval;
pub mod explain;
pub mod export;
pub mod ledger;
mod pinpoint;
mod recency;
pub mod search;
pub mod show;
pub mod status;
pub mod versions;
pub mod watch;
