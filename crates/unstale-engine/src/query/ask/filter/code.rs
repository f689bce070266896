//! Tells Markdown's code from its prose in a stream. Backticks open code only if they are closed again.

/// At least this many backticks at the start of a line open a code block.
const FENCE: usize = 3;

pub enum Span {
    Prose(String),
    /// A whole code span or block, with its backticks.
    Code(String),
}

#[derive(Default)]
pub struct CodeSplitter {
    /// The text that is held back from an opening backtick on, until it is known whether a closing one follows.
    pending: String,
    /// Whether the current line has more than white space before `pending`.
    line_has_text: bool,
    /// Whether a backslash escapes the next character.
    escaped: bool,
}

enum Opening {
    /// The backticks open a code span or block of this many bytes.
    Code(usize),
    /// This many backticks are ordinary text.
    Literal(usize),
    /// More text is needed to tell whether the backticks open code.
    Undecided,
}

impl CodeSplitter {
    pub fn take(&mut self, text: &str) -> Vec<Span> {
        self.pending += text;
        self.split(false)
    }

    pub fn flush(&mut self) -> Vec<Span> {
        self.split(true)
    }

    fn split(&mut self, is_last: bool) -> Vec<Span> {
        let mut spans = Vec::new();
        while !self.pending.is_empty() {
            let opening = match self.pending.find('`') {
                Some(0) if self.escaped => Opening::Literal(1),
                Some(0) => self.opening(is_last),
                backtick => Opening::Literal(backtick.unwrap_or(self.pending.len())),
            };
            spans.push(match opening {
                Opening::Code(length) => Span::Code(self.advance(length)),
                Opening::Literal(length) => Span::Prose(self.advance(length)),
                Opening::Undecided => break,
            });
        }
        spans
    }

    fn advance(&mut self, length: usize) -> String {
        let text: String = self.pending.drain(..length).collect();
        for c in text.chars() {
            self.escaped = c == '\\' && !self.escaped;
            self.line_has_text = c != '\n' && (self.line_has_text || !c.is_whitespace());
        }
        text
    }

    /// What the backticks at the start of `pending` are. A span must close on its own line.
    fn opening(&self, is_last: bool) -> Opening {
        let text = self.pending.as_str();
        let ticks = text.len() - text.trim_start_matches('`').len();
        let line = text.split('\n').next().unwrap_or(text);
        let is_line_whole = is_last || line.len() < text.len();
        let may_be_fence = ticks >= FENCE && !self.line_has_text && !line[ticks..].contains('`');
        if may_be_fence {
            let mut end = line.len();
            for line in text[end..].split_inclusive('\n') {
                end += line.len();
                let closes = line.trim().len() >= ticks && line.trim().bytes().all(|byte| byte == b'`');
                if closes && (is_last || line.ends_with('\n')) {
                    return Opening::Code(end);
                }
            }
            return if is_last { Opening::Literal(ticks) } else { Opening::Undecided };
        }
        let mut end = ticks;
        for run in line.as_bytes()[ticks..].chunk_by(|a, b| a == b) {
            end += run.len();
            if run[0] == b'`' && run.len() == ticks && (is_last || end < text.len()) {
                return Opening::Code(end);
            }
        }
        if is_line_whole { Opening::Literal(ticks) } else { Opening::Undecided }
    }
}
