//! Results, which go to standard output with no control characters, and the phrases that several of them share.

use std::borrow::Cow;
use std::io::{self, BufWriter, Stdout, Write};
use std::time::SystemTime;

use console::{StyledObject, style};
use serde::Serialize;
use unstale::Time;
use unstale_core::time::roughly;

pub struct Out(BufWriter<Stdout>);

impl Out {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(64 << 10, io::stdout()))
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, value)?;
        self.0.write_all(b"\n")
    }

    /// `text` is ours, or made of [`plain`] parts.
    pub fn line(&mut self, text: impl std::fmt::Display) -> io::Result<()> {
        writeln!(self.0, "{text}")
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Text from outside, fit for a terminal.
pub fn plain(text: &str) -> StyledObject<Cow<'_, str>> {
    style(unstale_core::printable(text))
}

/// `7,402`.
pub fn number(value: usize) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 page`, `1,169 pages`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn now() -> Time {
    SystemTime::now().into()
}

pub fn ago(time: Time) -> String {
    format!("{} ago", roughly(now().since(time)))
}

pub fn age(last_scanned: Time, stale: bool) -> StyledObject<String> {
    let age = format!("checked {}", ago(last_scanned));
    if stale { style(format!("{age}, stale")).yellow() } else { style(age).dim() }
}
