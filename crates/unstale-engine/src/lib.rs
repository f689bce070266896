//! The sync and search loops of unstale.
