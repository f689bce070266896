//! What follows a commit. Each of these is a queue in the store with its own cursor and lease, so each can fail, lag
//! and catch up without holding up the others.

pub mod embedding;
mod model_change;
pub mod sinks;
pub mod webhooks;
