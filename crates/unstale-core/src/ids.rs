//! The store's numbers for pages, passages and models. Each has its own type, so one cannot be passed for another.

use std::fmt;

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub i64);

        impl $name {
            /// No stored row has this id. It sorts before every real id, so a cursor starts here.
            pub const NONE: Self = Self(0);
        }

        /// Writes the bare number. The names of tables in PostgreSQL are made with it.
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

id_type! {
    /// Identifies a page, which is one URL of one source.
    PageId
}

id_type! {
    /// Identifies a text that is embedded. Chunks with the same text share one passage, and so one vector.
    PassageId
}

id_type! {
    /// Identifies an embedding model that the store has vectors of.
    ModelId
}
