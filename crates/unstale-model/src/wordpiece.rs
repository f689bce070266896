//! BERT's usual tokenizer. It gives the tokens that the `tokenizers` crate gives, but loads and runs faster, as it
//! keeps no offsets and one table. Only words beyond ASCII go through that crate's rules.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::{NormalizedString, Normalizer, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer};

use crate::windows::Token;

const CONTINUATION: &str = "##";

pub struct WordPiece {
    vocabulary: HashMap<Box<str>, u32>,
    normaliser: BertNormalizer,
    longest_word: usize,
    unknown: u32,
    /// `[CLS]` and `[SEP]`.
    pub markers: [u32; 2],
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(default)]
    added_tokens: Vec<Value>,
    #[serde(borrow)]
    normalizer: &'a RawValue,
    pre_tokenizer: Value,
    #[serde(borrow)]
    model: Pieces<'a>,
}

#[derive(Deserialize)]
struct Pieces<'a> {
    #[serde(borrow)]
    unk_token: Cow<'a, str>,
    continuing_subword_prefix: &'a str,
    max_input_chars_per_word: usize,
    vocab: HashMap<Box<str>, u32>,
}

impl WordPiece {
    /// `None` if the text of `tokenizer.json` describes anything else.
    pub fn parse(json: &str) -> Option<Self> {
        let File { added_tokens, normalizer, pre_tokenizer, model } = serde_json::from_str(json).ok()?;
        let normaliser: BertNormalizer = serde_json::from_str(normalizer.get()).ok()?;
        let usual = normaliser.clean_text
            && pre_tokenizer["type"] == "BertPreTokenizer"
            && model.continuing_subword_prefix == CONTINUATION
            && added_tokens.iter().all(|token| token["special"] == true);
        let id = |token: &str| model.vocab.get(token).copied();
        let (unknown, markers) = (id(&model.unk_token)?, [id("[CLS]")?, id("[SEP]")?]);
        let longest_word = model.max_input_chars_per_word;
        usual.then_some(Self { vocabulary: model.vocab, normaliser, longest_word, unknown, markers })
    }

    /// A marker's name in the text is ordinary text.
    pub fn tokens(&self, text: &str) -> tokenizers::Result<Vec<Token>> {
        let (mut tokens, mut plain, mut piece) = (Vec::new(), String::new(), String::new());
        for run in text.split([' ', '\t', '\n', '\r']) {
            if run.is_ascii() {
                plain.clear();
                plain.extend(run.chars().filter(|c| !c.is_ascii_control()));
                if self.normaliser.lowercase {
                    plain.make_ascii_lowercase();
                }
                for part in plain.split_inclusive(|c: char| c.is_ascii_punctuation()) {
                    let mark = part.ends_with(|c: char| c.is_ascii_punctuation());
                    let (word, mark) = part.split_at(part.len() - usize::from(mark));
                    self.cut(word, &mut piece, &mut tokens);
                    self.cut(mark, &mut piece, &mut tokens);
                }
            } else {
                let mut normal = NormalizedString::from(run);
                self.normaliser.normalize(&mut normal)?;
                let mut words = PreTokenizedString::from(normal);
                BertPreTokenizer.pre_tokenize(&mut words)?;
                for (word, ..) in words.get_splits(OffsetReferential::Normalized, OffsetType::None) {
                    self.cut(word, &mut piece, &mut tokens);
                }
            }
        }
        Ok(tokens)
    }

    /// Takes the longest known piece each time. A word with an unknown part is unknown as a whole.
    fn cut(&self, word: &str, piece: &mut String, tokens: &mut Vec<Token>) {
        let (before, mut rest) = (tokens.len(), word);
        let too_long = word.chars().count() > self.longest_word;
        while !rest.is_empty() {
            let starts_word = tokens.len() == before;
            piece.clear();
            piece.extend([if starts_word { "" } else { CONTINUATION }, rest]);
            let mark = piece.len() - rest.len();
            let mut ends = rest.char_indices().rev().map(|(at, c)| at + c.len_utf8()).take_while(|_| !too_long);
            let Some((end, &id)) = ends.find_map(|end| Some((end, self.vocabulary.get(&piece[..mark + end])?))) else {
                tokens.truncate(before);
                return tokens.push(Token { id: self.unknown, starts_word: true });
            };
            tokens.push(Token { id, starts_word });
            rest = &rest[end..];
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};
    use tokenizers::Tokenizer;

    use super::*;

    #[test]
    fn any_text_gets_the_tokens_of_the_tokenizers_crate() {
        let pieces = "[UNK] [CLS] [SEP] a b e A é ab abe ##a ##b ##e ##é ##ba ##A ##1 1 . # _ — 東 σ ##σ i ##i";
        let vocabulary: Map<String, Value> = pieces.split(' ').map(String::from).zip((0..).map(Value::from)).collect();
        let letters: Vec<char> =
            "aaabbeAéÉ1.#_—東京Σİx   \n\t\u{b}\u{c}\0\u{7f}\u{a0}\u{301}\u{200b}\u{fffd}".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for lowercase in [true, false] {
            let file = json!({
                "normalizer": {
                    "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                    "strip_accents": null, "lowercase": lowercase,
                },
                "pre_tokenizer": {"type": "BertPreTokenizer"},
                "model": {
                    "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                    "max_input_chars_per_word": 4, "vocab": vocabulary,
                },
            })
            .to_string();
            let (ours, theirs) = (WordPiece::parse(&file).unwrap(), file.parse::<Tokenizer>().unwrap());
            for _ in 0..2000 {
                let text: String = (0..random.usize(..16)).filter_map(|_| random.choice(&letters)).collect();
                let ids: Vec<u32> = ours.tokens(&text).unwrap().iter().map(|token| token.id).collect();
                assert_eq!(ids, theirs.encode(text.as_str(), false).unwrap().get_ids(), "{text:?}");
            }
        }
    }
}
