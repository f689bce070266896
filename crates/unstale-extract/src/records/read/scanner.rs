//! Walks JSON as a stream, cutting out one value at a time. It counts lines, and passes over comments.

use std::io::{self, BufRead};

use super::LARGEST_RECORD;

pub struct Scanner<R> {
    text: R,
    pub line: u64,
    /// Bytes since the line began.
    pub column: usize,
    pub failure: Option<io::Error>,
}

/// Why a value could not be cut out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// The text ended inside it.
    End,
    /// Its line ended inside a string.
    String,
    /// A `{` came where no value may start, so this value is taken to be cut short. The scanner stays at that `{`.
    Displaced,
    TooLarge,
}

impl<R: BufRead> Scanner<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: 1, column: 0, failure: None }
    }

    fn buffer(&mut self) -> &[u8] {
        if self.failure.is_some() {
            return &[];
        }
        self.text.fill_buf().unwrap_or_else(|error| {
            self.failure = Some(error);
            &[]
        })
    }

    fn peek(&mut self) -> Option<u8> {
        self.buffer().first().copied()
    }

    pub fn bump(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.text.consume(1);
        (self.line, self.column) = if byte == b'\n' { (self.line + 1, 0) } else { (self.line, self.column + 1) };
        Some(byte)
    }

    pub fn skip_line(&mut self) {
        while self.bump().is_some_and(|byte| byte != b'\n') {}
    }

    /// The next byte that is not space, a comment or a Markdown fence. It is not consumed.
    pub fn token(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' | b'\n' | 0x1e => _ = self.bump(),
                b'#' | b'`' => self.skip_line(),
                b'/' => {
                    self.bump();
                    if self.peek() == Some(b'*') {
                        self.bump();
                        while self.bump()? != b'*' || self.peek() != Some(b'/') {}
                        self.bump();
                    } else {
                        self.skip_line();
                    }
                }
                byte => return Some(byte),
            }
        }
    }

    /// The next token after any commas.
    pub fn item(&mut self) -> Option<u8> {
        while self.token()? == b',' {
            self.bump();
        }
        self.token()
    }

    /// The name of an object's next member, leaving the scanner at its value. None at the object's end, which is not consumed.
    pub fn member(&mut self) -> Option<String> {
        let mut name = Vec::new();
        (self.item()? == b'"').then(|| self.value(&mut name).ok())??;
        (self.token()? == b':').then(|| self.bump())?;
        serde_json::from_slice(&name).ok()
    }

    /// Appends the next value, as strict JSON: with no comma before a closing bracket, and null for `NaN`.
    pub fn value(&mut self, out: &mut Vec<u8>) -> Result<(), Cut> {
        let mut open = Vec::new();
        loop {
            match self.token().ok_or(Cut::End)? {
                _ if out.len() > LARGEST_RECORD => return Err(Cut::TooLarge),
                b'{' if !open.is_empty()
                    && !matches!((open.last(), out.last()), (Some(b'['), Some(b'[' | b',')) | (_, Some(b':'))) =>
                {
                    return Err(Cut::Displaced);
                }
                b'"' => self.string(out)?,
                byte @ (b'{' | b'[' | b'}' | b']' | b',' | b':') => {
                    self.bump();
                    if matches!(byte, b'}' | b']') {
                        out.pop_if(|last| *last == b',');
                        open.pop();
                    }
                    open.extend(matches!(byte, b'{' | b'[').then_some(byte));
                    out.push(byte);
                }
                _ => self.word(out),
            }
            if open.is_empty() {
                return Ok(());
            }
        }
    }

    fn word(&mut self, out: &mut Vec<u8>) {
        // The space keeps two bare words from merging into one valid value.
        out.push(b' ');
        let start = out.len();
        out.extend(self.bump());
        while out.len() <= LARGEST_RECORD
            && self.peek().is_some_and(|b| b.is_ascii_alphanumeric() || b"+-.".contains(&b))
        {
            out.extend(self.bump());
        }
        let strict: &[u8] = match out[start..].to_ascii_lowercase().as_slice() {
            b"nan" | b"infinity" | b"-infinity" | b"none" | b"null" => b"null",
            b"true" => b"true",
            b"false" => b"false",
            _ => return,
        };
        out.truncate(start);
        out.extend(strict);
    }

    fn string(&mut self, out: &mut Vec<u8>) -> Result<(), Cut> {
        out.extend(self.bump());
        while out.len() <= LARGEST_RECORD {
            let buffer = self.buffer();
            let plain = buffer.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).unwrap_or(buffer.len());
            out.extend(&buffer[..plain]);
            if plain > 0 {
                self.text.consume(plain);
                self.column += plain;
            }
            match self.bump().ok_or(Cut::End)? {
                b'"' => {
                    out.push(b'"');
                    return Ok(());
                }
                b'\n' => return Err(Cut::String),
                b'\\' => match self.bump().ok_or(Cut::End)? {
                    b'\n' => return Err(Cut::String),
                    escaped => out.extend([b'\\', escaped]),
                },
                control @ ..b' ' => out.extend(format!("\\u{control:04x}").bytes()),
                byte => out.push(byte),
            }
        }
        Err(Cut::TooLarge)
    }
}
