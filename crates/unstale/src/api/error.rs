//! The library's one error type.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use super::Advice;

/// Why a call did not finish. Its text names the cause and the way out. Nothing stored was lost.
///
/// [`std::error::Error::source`] gives the underlying failure, such as that of the store, where there is one.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// It is never changed, so this type stays usable across `catch_unwind`.
    engine_error: Option<Arc<AssertUnwindSafe<unstale_engine::Error>>>,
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
        Self { kind, message: message.into(), engine_error: None }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// The operation that would help, for a program that words its own advice. The text has it as a command.
    pub fn advice(&self) -> Option<&Advice> {
        self.engine_error.as_ref()?.advice()
    }

    pub(super) fn of(error: unstale_engine::Error) -> Self {
        let kind = match error.kind() {
            unstale_engine::ErrorKind::Usage => ErrorKind::Usage,
            unstale_engine::ErrorKind::NotFound => ErrorKind::NotFound,
            unstale_engine::ErrorKind::Failed => ErrorKind::Failed,
        };
        Self { kind, message: error.to_string(), engine_error: Some(Arc::new(AssertUnwindSafe(error))) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.engine_error.as_ref()?.source()
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::of(error.into())
    }
}
