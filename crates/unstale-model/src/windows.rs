//! Text to sequences of tokens that each fit the model's window. No token is dropped.

use std::path::Path;

use tokenizers::Tokenizer;

use crate::Error;
use crate::settings::{Settings, TOKENIZER};

/// How far a cut moves back to keep a word whole.
const LONGEST_WORD: usize = 8;

pub struct Windows {
    tokenizer: Tokenizer,
    /// The markers around every sequence, such as `[CLS]` and `[SEP]`.
    opening: Vec<u32>,
    closing: Vec<u32>,
    window: usize,
    lowercase: bool,
    vocabulary: usize,
}

pub struct Window {
    pub ids: Vec<u32>,
    /// How many of them are the text's own.
    pub weight: usize,
}

impl Windows {
    pub fn open(folder: &Path, settings: &Settings) -> Result<Self, Error> {
        let wrong = |cause: tokenizers::Error| Error::file(folder, TOKENIZER, cause.to_string());
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER)).map_err(wrong)?;
        // The file may ask to cut and pad to a length of its own.
        tokenizer.with_padding(None).with_truncation(None).map_err(wrong)?;
        let probe = tokenizer.encode("a", true).map_err(wrong)?;
        let (ids, marks) = (probe.get_ids(), probe.get_special_tokens_mask());
        let opening = marks.iter().take_while(|&&mark| mark == 1).count();
        let closing = marks[opening..].iter().rev().take_while(|&&mark| mark == 1).count();
        if opening == 0 {
            return Err(wrong("it puts no marker such as [CLS] before a text".into()));
        }
        Ok(Self {
            opening: ids[..opening].to_vec(),
            closing: ids[ids.len() - closing..].to_vec(),
            tokenizer,
            window: settings.window,
            lowercase: settings.lowercase,
            vocabulary: settings.shape.vocab_size,
        })
    }

    /// One window, or several of about equal length that each start with `prefix`.
    pub fn of(&self, text: &str, prefix: &str) -> Result<Vec<Window>, Error> {
        let whole = format!("{prefix}{text}");
        let whole = if self.lowercase { whole.to_lowercase() } else { whole };
        let encoding = self.tokenizer.encode(whole, false).map_err(|error| Error::Text(error.to_string()))?;
        let (ids, words) = (encoding.get_ids(), encoding.get_word_ids());
        if ids.iter().chain(&self.opening).chain(&self.closing).any(|&id| id as usize >= self.vocabulary) {
            return Err(Error::Text(format!("{TOKENIZER} has a token that the weights lack")));
        }
        let lead = encoding.get_offsets().iter().take_while(|(_, end)| *end <= prefix.len()).count();
        let room = self.window.saturating_sub(self.opening.len() + lead + self.closing.len());
        if room <= 2 * LONGEST_WORD {
            return Err(Error::NoRoom(self.window));
        }

        let (mut windows, mut start) = (Vec::new(), lead);
        loop {
            let left = ids.len() - start;
            let parts = left.div_ceil(room).max(1);
            let mut end = start + left.div_ceil(parts);
            if parts > 1 {
                // Never so far back that the rest needs one more window.
                let earliest = (end - LONGEST_WORD).max(ids.len() - (parts - 1) * room);
                end = (earliest..=end).rev().find(|&at| words[at] != words[at - 1]).unwrap_or(end);
            }
            let sequence = [&self.opening, &ids[..lead], &ids[start..end], &self.closing].concat();
            windows.push(Window { ids: sequence, weight: (end - start).max(1) });
            if end == ids.len() {
                return Ok(windows);
            }
            start = end;
        }
    }
}
