//! Types and pure decisions of unstale.
