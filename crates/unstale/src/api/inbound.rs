//! What a server needs in order to take requests from outside: checks, pushed records, and who may ask for them.

use unstale_core::Hash;
use unstale_core::config::Secret;
use unstale_engine::{is_signed, now};

use super::{Deleted, Error, Index, Pushed};

impl Index {
    /// Stores a request to check these URLs, or with no URLs the whole source. A running daemon, or else the next sync,
    /// carries it out. If a URL belongs to no source, or not to the one that is named, nothing is requested.
    pub async fn request_check(&self, source: Option<&str>, urls: Option<&[String]>) -> Result<(), Error> {
        self.run(self.engine().syncer.request_check(source, urls)).await
    }

    /// Has this index's running daemon try a failing embedder now. [`Self::activity`] shows what comes of it.
    pub fn request_embedding(&self) {
        self.engine().context.request_embedding();
    }

    /// Stores records in a source, from one JSON object a line. A line that cannot be read is named, and the rest go in.
    pub async fn push_records(&self, source: &str, lines: &[u8]) -> Result<Pushed, Error> {
        self.run(self.engine().sources.push_records(source, lines)).await
    }

    /// Deletes the record of a source that has this id or URL. As with any removal, the guard holds it if much of the
    /// source has gone of late.
    pub async fn delete_record(&self, source: &str, id: &str) -> Result<Deleted, Error> {
        self.run(self.engine().sources.delete_record(source, id)).await
    }

    /// Whether there is a source of this name that has a `hook_secret`.
    pub fn takes_hooks(&self, source: &str) -> bool {
        self.hook_secret(source).is_some()
    }

    /// Whether a webhook's body is signed with the source's `hook_secret`, as GitHub, GitLab or Standard Webhooks shows it.
    ///
    /// `header` returns the request's header of a name, which it is given in lower case.
    pub fn is_hook_signed<'a>(&self, source: &str, header: impl Fn(&str) -> Option<&'a str>, body: &[u8]) -> bool {
        self.hook_secret(source).is_some_and(|secret| is_signed(&secret, header, body, now()))
    }

    /// Whether `[server]` has a `token`.
    pub fn has_token(&self) -> bool {
        self.engine().config().server.token.is_some()
    }

    /// Whether `offered` is the `token` of `[server]`. It is false if there is none.
    pub fn accepts_token(&self, offered: &str) -> bool {
        // Hashes are compared, so that the time taken tells nothing of the token.
        self.engine().config().server.token.as_ref().is_some_and(|token| Hash::of(token.expose()) == Hash::of(offered))
    }

    fn hook_secret(&self, source: &str) -> Option<Secret> {
        self.engine().config().source(source)?.hook_secret.clone()
    }
}
