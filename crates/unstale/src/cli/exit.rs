//! How a command ends, and the status that says so.

use std::io;
use std::panic::PanicHookInfo;

use unstale::ErrorKind;

use super::log;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done,
    /// The causes were printed.
    Failed,
    Attention,
    Interrupted,
}

impl Exit {
    pub fn attention_if(needed: bool) -> Self {
        if needed { Self::Attention } else { Self::Done }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Index(#[from] unstale::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        unstale::Error::new(ErrorKind::Usage, message).into()
    }

    pub fn failed(message: impl Into<String>) -> Self {
        unstale::Error::new(ErrorKind::Failed, message).into()
    }
}

pub fn code(ended: Result<Exit>) -> u8 {
    match ended {
        Ok(Exit::Done) => 0,
        Ok(Exit::Failed) => 1,
        Ok(Exit::Attention) => 3,
        Ok(Exit::Interrupted) => {
            log::note("interrupted; what was committed is kept, and the next sync goes on from there");
            130
        }
        // The reader, such as `head`, has all that it wants.
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            log::error(&error.to_string());
            if matches!(error, Error::Index(error) if error.kind() == ErrorKind::Usage) { 2 } else { 1 }
        }
    }
}

/// Reports a panic as Rust does, or in a JSON log as an entry of it.
pub fn report_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if is_harmless_panic(panic) {
            return;
        }
        if log::is_json() { log::error(&panic.to_string()) } else { report(panic) }
    }));
}

/// A PDF library panics on some files. That costs one page, which is reported, so the trace would only alarm.
pub fn is_harmless_panic(panic: &PanicHookInfo) -> bool {
    panic.location().is_some_and(|at| at.file().contains("lopdf"))
}
