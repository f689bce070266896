//! JSON in every layout: an object a line, a list, objects one after another, or a list inside a reply.

use std::collections::VecDeque;
use std::io::BufRead;

use serde_json::Value;
use serde_json::value::RawValue;

use super::scanner::{Cut, Scanner};
use super::stream::{self, Text};
use super::{Broken, Item, LARGEST_RECORD, Place, Row, envelope};
use crate::records::{Normaliser, Object};

/// A file is JSON Lines if any of this many first lines is a whole object, even if the others are broken.
const TELLING_LINES: usize = 5;

pub fn opens(head: &[u8]) -> bool {
    let mut scanner = Scanner::new(head);
    match scanner.token() {
        Some(b'{') => true,
        // `[Draft] Price list` is the title of a table.
        Some(b'[') => {
            scanner.bump().and_then(|_| scanner.token()).is_none_or(|b| b"{[]\"".contains(&b) || b.is_ascii_digit())
        }
        _ => has_object_lines(head),
    }
}

pub fn rows<'a>(head: &[u8], text: Text<'a>, normaliser: &Normaliser) -> Box<dyn Iterator<Item = Item> + 'a> {
    let path = envelope::path(head, normaliser);
    if path.is_none() && Scanner::new(head).token() != Some(b'[') && has_object_lines(head) {
        return Box::new(Lines { text, line: 0, buffer: Vec::new(), ready: VecDeque::new(), ended: false });
    }
    Box::new(Values::new(text, path.unwrap_or_default()))
}

fn has_object_lines(head: &[u8]) -> bool {
    let is_object = |line: &[u8]| line.starts_with(b"{") && Values::new(line, Vec::new()).all(|item| item.is_ok());
    head.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).take(TELLING_LINES).any(is_object)
}

struct Lines<'a> {
    text: Text<'a>,
    line: u64,
    buffer: Vec<u8>,
    ready: VecDeque<Item>,
    ended: bool,
}

impl Iterator for Lines<'_> {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        self.nth(0)
    }

    /// A plain line is one row, so passing over it takes only a check of its syntax.
    fn nth(&mut self, mut skipped: usize) -> Option<Item> {
        loop {
            match self.ready.pop_front() {
                Some(item) if skipped == 0 => return Some(item),
                Some(_) => skipped -= 1,
                None if self.ended => return None,
                None if !self.read_line() => {}
                None if skipped > 0 && is_one_object(&self.buffer) => skipped -= 1,
                None => match serde_json::from_slice(&self.buffer) {
                    Ok(object) => self.ready.push_back(Ok(Row { place: Place::Line(self.line), object })),
                    Err(_) => self.read_leniently(Place::Line(self.line)),
                },
            }
        }
    }
}

fn is_one_object(line: &[u8]) -> bool {
    line.starts_with(b"{") && serde_json::from_slice::<&RawValue>(line).is_ok()
}

impl Lines<'_> {
    /// Whether the buffer now has a line to parse.
    fn read_line(&mut self) -> bool {
        self.buffer.clear();
        self.line += 1;
        let read = stream::read_line(&mut self.text, &mut self.buffer);
        self.ended = matches!(read, Ok(0) | Err(_));
        let cause = match read {
            Ok(length) if length <= LARGEST_RECORD => return length > 0,
            Ok(_) => super::too_large(),
            Err(error) => super::unreadable(&error),
        };
        self.ready.push_back(Err(Broken { place: Place::Line(self.line), cause }));
        false
    }

    /// Parses a line that is not one strict JSON object. If any part is broken, nothing is taken from it, since what
    /// looks like a record may be only part of one.
    fn read_leniently(&mut self, place: Place) {
        let line = self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer);
        match Values::new(line, Vec::new()).collect::<Result<Vec<_>, _>>() {
            Ok(rows) => self.ready.extend(rows.into_iter().map(|row| Ok(Row { place, ..row }))),
            Err(broken) => self.ready.push_back(Err(Broken { place, ..broken })),
        }
    }
}

struct Values<R> {
    scanner: Scanner<R>,
    /// The names that lead to the list of records.
    path: Vec<String>,
    /// How many of the objects on the path are open, and whether this reply's list was met.
    depth: usize,
    found: bool,
    in_list: bool,
    count: u64,
    last_line: u64,
    ended: bool,
}

impl<R: BufRead> Values<R> {
    fn new(text: R, path: Vec<String>) -> Self {
        let scanner = Scanner::new(text);
        Self { scanner, path, depth: 0, found: false, in_list: false, count: 0, last_line: 0, ended: false }
    }

    fn broken(&self, cause: impl Into<String>) -> Option<Item> {
        Some(Err(Broken { place: Place::Line(self.scanner.line), cause: cause.into() }))
    }

    fn give_up(&mut self, cause: &str) -> Option<Item> {
        self.ended = true;
        self.broken(self.scanner.failure.as_ref().map_or_else(|| cause.into(), super::unreadable))
    }

    fn record(&mut self) -> Item {
        let (line, column) = (self.scanner.line, self.scanner.column);
        self.count += 1;
        let shares_line = std::mem::replace(&mut self.last_line, line) == line;
        let place = if shares_line { Place::Item { line, nth: self.count } } else { Place::Line(line) };
        let mut json = Vec::new();
        let is_object = self.scanner.token() == Some(b'{');
        let cause = match self.scanner.value(&mut json) {
            Ok(()) if is_object => {
                return object(&json).map(|object| Row { place, object }).map_err(|cause| Broken { place, cause });
            }
            Ok(()) => "it is not a JSON object".into(),
            Err(Cut::End) => {
                self.ended = true;
                self.scanner.failure.as_ref().map_or_else(|| "the JSON is cut short".into(), super::unreadable)
            }
            Err(Cut::TooLarge) => super::too_large(),
            Err(Cut::String | Cut::Displaced) => "the JSON is cut short".into(),
        };
        if !self.ended && (is_object || !self.in_list) {
            self.resume_at(column);
        }
        Err(Broken { place, cause })
    }

    /// Goes on at the next object that is indented as the broken one was.
    fn resume_at(&mut self, column: usize) {
        while let Some(first) = self.scanner.token() {
            if first == b'{' && self.scanner.column == column {
                return;
            }
            self.scanner.skip_line();
        }
        self.ended = true;
    }

    /// Reads one member of the objects that wrap the list of records.
    fn step(&mut self) -> Option<Item> {
        let Some(name) = self.scanner.member() else {
            if self.scanner.bump() != Some(b'}') {
                return self.give_up("the JSON is cut short or not valid");
            }
            self.depth -= 1;
            let lacks_list = self.depth == 0 && !self.found;
            return if lacks_list { self.broken(format!("it has no list `{}`", self.path.join("."))) } else { None };
        };
        let (on_path, is_last) = (self.path.get(self.depth - 1) == Some(&name), self.depth == self.path.len());
        match self.scanner.token() {
            Some(b'[') if on_path && is_last => (self.in_list, self.found) = (true, true),
            Some(b'{') if on_path && !is_last => self.depth += 1,
            _ => {
                let mut json = Vec::new();
                if self.scanner.value(&mut json).is_err() {
                    return self.give_up("the JSON is cut short or not valid");
                }
                let value: Value = serde_json::from_slice(&json).unwrap_or_default();
                return envelope::reservation(&name, &value).and_then(|cause| self.broken(cause));
            }
        }
        self.scanner.bump();
        None
    }
}

impl<R: BufRead> Iterator for Values<R> {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        while !self.ended {
            match self.scanner.item() {
                None if self.in_list || self.depth > 0 || self.scanner.failure.is_some() => {
                    return self.give_up("the JSON is cut short");
                }
                None => return None,
                Some(b']') if self.in_list => self.in_list = false,
                Some(_) if self.in_list => return Some(self.record()),
                Some(_) if self.depth > 0 => match self.step() {
                    None => continue,
                    item => return item,
                },
                Some(b'[') => self.in_list = true,
                Some(b'{') if !self.path.is_empty() => (self.depth, self.found) = (1, false),
                Some(_) => return Some(self.record()),
            }
            self.scanner.bump();
        }
        None
    }
}

fn object(json: &[u8]) -> Result<Object, String> {
    match parse(stream::string(json)?.as_bytes()) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err("it is not a JSON object".into()),
        Err(error) => {
            let error = error.to_string();
            Err(format!("it is not valid JSON: {}", error.split(" at line ").next().unwrap_or(&error)))
        }
    }
}

/// Parses JSON, and drops any half of an emoji, which a program leaves when it cuts text by UTF-16 units.
pub fn parse(json: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(json).or_else(|error| {
        let mended = str::from_utf8(json).ok().and_then(|json| serde_json::from_str(&without_half_pairs(json)).ok());
        mended.ok_or(error)
    })
}

fn without_half_pairs(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut out, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        let (kept, passed) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (12, 12),
            (Some(0xd800..=0xdfff), _) => (0, 6),
            _ if rest.starts_with("\\\\") => (2, 2),
            _ => (1, 1),
        };
        out.push_str(&rest[..kept]);
        rest = &rest[passed..];
    }
    out + rest
}
