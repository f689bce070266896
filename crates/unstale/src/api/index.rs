//! The handle on an open index: what its clones share, its events, and its cancellation.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use unstale_engine::{Engine, Observer};

use super::{CancellationToken, Error, ErrorKind, Event, Redactor};

/// An open index. Clones share it, and are cheap: each sees the sources that any of them adds, removes or reloads.
#[derive(Clone)]
pub struct Index {
    shared: Arc<Shared>,
    cancellation: CancellationToken,
}

struct Shared {
    folder: PathBuf,
    /// The engine under the configuration that is in force. A call keeps the one that it began with.
    engine: RwLock<Engine>,
    observers: Observers,
    redactor: Redactor,
    requires_token: bool,
}

/// The functions that are told of each event.
#[derive(Clone, Default)]
pub(super) struct Observers(Arc<RwLock<Vec<Observer>>>);

impl Observers {
    /// Returns an observer that tells all of these, those that are added later too.
    pub fn as_one(&self) -> Observer {
        let observers = self.0.clone();
        Arc::new(move |event| {
            for observer in observers.read().unwrap_or_else(PoisonError::into_inner).iter() {
                observer(event);
            }
        })
    }
}

impl Index {
    /// The index's folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.shared.folder
    }

    /// Calls `observer` with every later event of this index and its clones.
    ///
    /// It is called from any thread, and often, so it must not block or call `observe` itself. If it
    /// holds a clone of the index, the index is never dropped.
    pub fn observe(&self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) {
        self.shared.observers.0.write().unwrap_or_else(PoisonError::into_inner).push(Arc::new(observer));
    }

    /// Returns a clone whose async calls end with [`ErrorKind::Cancelled`] once `token` is cancelled.
    ///
    /// Other clones go on working. As when a future is dropped, what was committed is kept.
    #[must_use]
    pub fn cancelled_by(&self, token: CancellationToken) -> Self {
        Self { shared: self.shared.clone(), cancellation: token }
    }

    /// Reads `unstale.toml` again. If it is not sound, the configuration before it stays in force.
    pub fn reload(&self) -> Result<(), Error> {
        self.reload_if(|_| Ok(()))
    }

    /// As [`Self::reload`], and refuses what a daemon would, which is also a variable that is not set.
    pub(super) fn reload_as_a_daemon(&self) -> Result<(), Error> {
        self.reload_if(|engine| engine.context.require_secrets())
    }

    fn reload_if(&self, check: fn(&Engine) -> unstale_engine::Result<()>) -> Result<(), Error> {
        // The lock is held while the file is read, so that an older reading cannot replace a newer one.
        let mut engine = self.shared.engine.write().unwrap_or_else(PoisonError::into_inner);
        let reloaded = engine.reloaded().map_err(Error::of)?;
        check(&reloaded).map_err(Error::of)?;
        self.admit(&reloaded).map_err(Error::of)?;
        *engine = reloaded;
        Ok(())
    }

    /// Returns what hides this index's secrets in a log. It follows each reload, and does not keep the index open.
    pub fn redactor(&self) -> Redactor {
        self.shared.redactor.clone()
    }

    /// Ends the browser, if a page needed one. Call it before the program exits. The store closes with the last clone.
    pub async fn close(&self) {
        self.engine().sources.close().await;
    }

    pub(super) fn new(engine: Engine, observers: Observers, requires_token: bool) -> Result<Self, Error> {
        let shared = Shared {
            folder: engine.context.folder.clone(),
            engine: RwLock::new(engine),
            observers,
            redactor: Redactor::default(),
            requires_token,
        };
        let index = Self { shared: Arc::new(shared), cancellation: CancellationToken::new() };
        index.admit(&index.engine()).map_err(Error::of)?;
        Ok(index)
    }

    pub(super) fn engine(&self) -> Engine {
        self.shared.engine.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Puts in force the configuration that a daemon has read, unless it is refused.
    pub(super) fn adopt(&self, engine: &Engine) -> unstale_engine::Result<()> {
        self.admit(engine)?;
        *self.shared.engine.write().unwrap_or_else(PoisonError::into_inner) = engine.clone();
        Ok(())
    }

    /// Learns the secrets of a new configuration, and refuses it if it lacks a token that is required.
    fn admit(&self, engine: &Engine) -> unstale_engine::Result<()> {
        let config = engine.config();
        self.shared.redactor.learn(config);
        if !self.shared.requires_token {
            return Ok(());
        }
        // A variable that is not set would leave its own name as the token.
        config.secrets.require_all().map_err(unstale_engine::Error::usage)?;
        if config.server.token.is_none() {
            let message = "listening beyond loopback takes a token\n\
                Add [server] with token = \"${UNSTALE_TOKEN}\" to unstale.toml";
            return Err(unstale_engine::Error::usage(message.into()));
        }
        Ok(())
    }

    /// Runs a call of the engine to its end, or drops it when this handle's token is cancelled.
    pub(super) async fn run<T>(&self, call: impl Future<Output = unstale_engine::Result<T>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => {
                Err(Error::new(ErrorKind::Cancelled, "cancelled; what was committed is kept"))
            }
            ended = call => ended.map_err(Error::of),
        }
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Index").field(&self.folder()).finish()
    }
}
