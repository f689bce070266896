//! Keeps an index fresh in the background, as `unstale serve` does.

use super::{Error, Index};

impl Index {
    /// Returns a daemon for this index, or says why none can run. It does nothing until [`Daemon::run`].
    pub async fn daemon(&self, options: DaemonOptions) -> Result<Daemon, Error> {
        let inner = self.run(unstale_engine::Daemon::new(self.engine(), options.roaming)).await?;
        Ok(Daemon { index: self.clone(), inner })
    }
}

/// How a [`Daemon`] works.
#[derive(Clone, Copy, Debug, Default)]
pub struct DaemonOptions {
    /// The machine may be offline, as a laptop is, so a host that cannot be reached counts against no page.
    pub roaming: bool,
}

/// Checks pages as they come due, follows streams, embeds, and delivers to sinks and receivers.
pub struct Daemon {
    index: Index,
    inner: unstale_engine::Daemon,
}

impl Daemon {
    /// Works until the future is dropped, or the token of [`Index::cancelled_by`] is cancelled.
    ///
    /// A change to the configuration is put in force within about a second, for every clone of the index. Failures
    /// are reported as [`Event::Notice`](crate::Event::Notice), and the work is tried again.
    pub async fn run(&self) {
        let work = async { Ok(self.inner.run(|engine| self.index.adopt(engine)).await) };
        let Err(_cancelled) = self.index.run(work).await;
    }
}

impl std::fmt::Debug for Daemon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Daemon").field(&self.index).finish()
    }
}
