//! Why an operation did not finish. The first line names the thing and the cause; further lines give the way out.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request or the configuration is wrong, so trying again will not help.
    #[error("{0}")]
    Usage(String),
    /// What was asked for is not in the index.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Failed(String),
}

impl From<unstale_store::Error> for Error {
    fn from(error: unstale_store::Error) -> Self {
        match error {
            unstale_store::Error::Address(_) => Self::Usage(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Failed(format!("an internal task ended early: {error}"))
    }
}
