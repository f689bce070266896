//! The one place that reads the time of day. Every service gets it from its [`Clock`], so a test can set it.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use unstale_core::Time;

/// Returns the time by this machine's clock.
pub fn now() -> Time {
    Time(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// A source of the time of day. The default is this machine's clock.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Time + Send + Sync>);

impl Clock {
    pub fn new(read: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    pub fn now(&self) -> Time {
        (self.0)()
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new(now)
    }
}
