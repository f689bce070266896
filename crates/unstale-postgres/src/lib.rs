//! Connects to PostgreSQL as libpq would: by a URL, the `PG*` variables and libpq's files. No error shows a password.
//!
//! A parameter that asks for a protection which is not implemented is refused by name, and never ignored.

mod certificate;
mod hosts;
mod parameters;
mod password_file;
mod server;
mod tls;
mod verifier;

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

pub use certificate::end_point_hash;
pub use server::Server;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL or the environment is wrong, so trying again will not help.
    #[error("{0}")]
    Url(String),
    #[error("cannot connect to {server}: {cause}")]
    Connect { server: String, cause: String, may_pass: bool },
}

/// Opens a connection, which a task of the current runtime drives until the client is dropped.
pub async fn connect(url: &str) -> Result<Client, Error> {
    Server::parse(url)?.connect().await
}

/// What the server said, or else the innermost cause. The error's own `Display` is only "db error".
pub fn describe(error: &tokio_postgres::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    error.as_db_error().map_or_else(|| causes.last().unwrap_or(error).to_string(), |said| said.message().to_owned())
}

/// Whether trying again may help: the connection broke, or the server is restarting, crowded or failing over.
pub fn may_pass(error: &tokio_postgres::Error) -> bool {
    let is_io = |cause: &(dyn std::error::Error + 'static)| cause.is::<std::io::Error>();
    match error.code().map(SqlState::code) {
        // A protocol violation is in the class of broken connections, but is the client's fault.
        Some("08P01") => false,
        Some(code) => ["08", "40", "57P", "53300", "25P03", "25006"].iter().any(|class| code.starts_with(class)),
        None => error.is_closed() || std::error::Error::source(error).is_some_and(is_io),
    }
}
