//! The SQL store and search of unstale.
