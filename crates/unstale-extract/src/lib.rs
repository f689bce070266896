//! Bytes to documents, links and records for unstale.

pub mod identity;
pub mod price;

pub mod listing;
pub mod robots;
