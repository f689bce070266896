//! Why an operation did not finish.

use std::fmt;
use std::sync::Arc;

use crate::Advice;

pub type Result<T> = std::result::Result<T, Error>;

/// An operation's failure. Its message names the thing and the cause, and is followed by any advice, worded for the
/// command line.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    advice: Option<Advice>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request or the configuration is wrong, so trying again will not help.
    Usage,
    /// What was asked for is not in the index.
    NotFound,
    /// The disk, the store or a service failed.
    Failed,
}

impl Error {
    pub fn usage(message: String) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn not_found(message: String) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn failed(message: String) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, advice: None, cause: None }
    }

    pub(crate) fn with_advice(self, advice: Advice) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// Keeps `cause` for [`std::error::Error::source`]. The error's own message should already include the cause's
    /// text.
    pub(crate) fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the store refused a write because another process has taken over the lease that it was made under.
    pub(crate) fn is_lost_lease(&self) -> bool {
        matches!(self.cause.as_deref().and_then(|cause| cause.downcast_ref()), Some(unstale_store::Error::LostLease(_)))
    }

    pub fn advice(&self) -> Option<&Advice> {
        self.advice.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.advice.iter().try_for_each(|advice| write!(f, "\n{advice}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

impl From<unstale_store::Error> for Error {
    fn from(error: unstale_store::Error) -> Self {
        let kind = if matches!(error, unstale_store::Error::Address(_)) { ErrorKind::Usage } else { ErrorKind::Failed };
        Self::new(kind, error.to_string()).caused_by(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::failed(format!("an internal task ended early: {error}")).caused_by(error)
    }
}
