//! How a command ends, and the status that says so.

use std::io;
use std::process::ExitCode;

use super::output;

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
    Engine(#[from] unstale_engine::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        unstale_engine::Error::Usage(message.into()).into()
    }

    pub fn failed(message: impl Into<String>) -> Self {
        unstale_engine::Error::Failed(message.into()).into()
    }
}

pub fn code(ended: Result<Exit>) -> ExitCode {
    ExitCode::from(match ended {
        Ok(Exit::Done) => 0,
        Ok(Exit::Failed) => 1,
        Ok(Exit::Attention) => 3,
        Ok(Exit::Interrupted) => {
            output::note("interrupted; what was committed is kept, and the next sync goes on from there");
            130
        }
        // The reader, such as `head`, has all that it wants.
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            output::error(&error.to_string());
            if matches!(error, Error::Engine(unstale_engine::Error::Usage(_))) { 2 } else { 1 }
        }
    })
}

/// A PDF library panics on some files. That costs one page, which is reported, so the trace would only alarm.
pub fn quieten_contained_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|at| at.file().contains("pdf")) {
            report(panic);
        }
    }));
}
