//! The library's one error type.

/// Why a call did not finish. Its text names the cause and the way out. Nothing stored was lost.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What sort of [`Error`] it is, which tells whether trying again can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arguments or `unstale.toml` are wrong, so trying again will not help.
    Usage,
    /// The disk, the store or a service failed.
    Failed,
    /// The page or live tool that was asked for is not in the index.
    NotFound,
    /// The token given to [`Index::cancelled_by`](crate::Index::cancelled_by) was cancelled.
    Cancelled,
}

impl Error {
    /// Makes an error, for code that is built on an index and fails in the same ways.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(super) fn of(error: unstale_engine::Error) -> Self {
        let kind = match error {
            unstale_engine::Error::Usage(_) => ErrorKind::Usage,
            unstale_engine::Error::NotFound(_) => ErrorKind::NotFound,
            unstale_engine::Error::Failed(_) => ErrorKind::Failed,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::of(error.into())
    }
}
