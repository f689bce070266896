//! The engine's own tests. Those that drive the whole product are in the crate `unstale`.

mod layers;
mod toy_connector;
