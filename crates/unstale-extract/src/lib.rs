//! Bytes to documents, links and records for unstale.
