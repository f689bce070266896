//! Gives one value its type. A field is what filters compare; the text keeps the value as it was written.

pub mod availability;
pub mod date;
pub mod money;
pub mod number;
pub mod specs;
pub mod text;
mod unit;

use serde_json::Value;
use unstale_core::Fields;

use super::{Doubt, Normaliser, Object, columns, quoted};
use crate::price::{self, amount::Mark};

/// A longer list of numbers is a vector or a shape, which nobody reads or filters by.
const MOST_NUMBERS: usize = 64;
/// A longer text is no number, date or measure.
const LONGEST_SCALAR: usize = 48;
/// What exports write for no value.
const NOTHING: [&str; 5] = ["null", "nan", "n/a", "\\n", "-"];

pub struct Typed {
    pub value: Value,
    /// How the text shows it, where that differs.
    pub shown: Option<Value>,
}

impl Typed {
    pub fn plain(value: Value) -> Self {
        Self { value, shown: None }
    }
}

/// What is known while one record is typed, and what was left open.
pub struct Typing<'a> {
    pub normaliser: &'a Normaliser,
    pub language: Option<&'a str>,
    pub doubts: Vec<Doubt>,
}

impl Typing<'_> {
    pub fn doubt(&mut self, column: &str, message: String) {
        if !self.doubts.iter().any(|doubt| doubt.column == column) {
            self.doubts.push(Doubt { column: column.into(), message });
        }
    }

    /// The object typed, and as shown. Empty values are left out of both.
    pub fn object(&mut self, parent: &str, object: Object) -> (Fields, Fields) {
        let (mut fields, mut shown) = (Fields::new(), Fields::new());
        for (name, value) in columns::respelled(object) {
            let path = if parent.is_empty() { name.clone() } else { format!("{parent}.{name}") };
            if let Some(typed) = self.value(&path, value) {
                shown.insert(name.clone(), typed.shown.unwrap_or_else(|| typed.value.clone()));
                fields.insert(name, typed.value);
            }
        }
        (fields, shown)
    }

    fn value(&mut self, path: &str, value: Value) -> Option<Typed> {
        match value {
            Value::Null => None,
            Value::Number(number) if number.is_f64() => Some(Typed::plain(price::number(number.as_f64()?))),
            Value::String(written) => self.text(path, &written),
            Value::Array(items) if items.len() > MOST_NUMBERS && items.iter().all(Value::is_number) => None,
            Value::Array(items) => {
                let typed = items.into_iter().filter_map(|item| self.value(path, item));
                let (shown, items): (Vec<_>, Vec<_>) =
                    typed.map(|item| (item.shown.unwrap_or_else(|| item.value.clone()), item.value)).unzip();
                (!items.is_empty()).then(|| Typed { value: items.into(), shown: Some(shown.into()) })
            }
            Value::Object(object) => {
                let (fields, shown) = self.object(path, object);
                (!fields.is_empty()).then(|| Typed { value: fields.into(), shown: Some(shown.into()) })
            }
            other => Some(Typed::plain(other)),
        }
    }

    fn text(&mut self, path: &str, written: &str) -> Option<Typed> {
        let untyped = self.normaliser.habits.untyped;
        if let Some(inner) = untyped.then(|| specs::embedded(written)).flatten() {
            return self.value(path, inner);
        }
        if written.len() > LONGEST_SCALAR * 4 {
            return Some(text::markdown(written)).filter(|t| !t.is_empty()).map(|text| Typed::plain(text.into()));
        }
        let line = text::line(written);
        let name = path.rsplit('.').next().unwrap_or(path);
        if line.is_empty() || (untyped && is_nothing(&line)) {
            return None;
        }
        if is_spreadsheet_error(&line) {
            self.doubt(path, format!("{} is a spreadsheet's error, and was left out", quoted(&line)));
            return None;
        }
        if line.len() > LONGEST_SCALAR || columns::is_identifier(name) {
            return Some(Typed::plain(line.into()));
        }
        if let Some(yes) = untyped.then(|| line.to_ascii_lowercase().parse::<bool>().ok()).flatten() {
            return Some(Typed::plain(yes.into()));
        }
        let typed = line.contains(char::is_numeric).then(|| self.measured(path, name, &line)).flatten();
        Some(typed.unwrap_or_else(|| Typed::plain(line.into())))
    }

    /// A date, a number, or a number with a unit.
    fn measured(&mut self, path: &str, name: &str, line: &str) -> Option<Typed> {
        if let Some(reading) = date::parse(line, self.normaliser.order(path), date::is_column(name)) {
            return self.dated(path, line, reading);
        }
        let (number, rest) = number::leading(line)?;
        // A quoted "5.10" in JSON stays text, as its author meant. Filters still compare it as a number.
        if rest.is_empty() && !self.normaliser.habits.untyped && line.parse::<f64>().is_ok() {
            return None;
        }
        let factor = if rest.is_empty() { None } else { Some(unit::factor(&rest, name)?) };
        let mark = self.normaliser.mark(path).or_else(|| Mark::of_locale(self.language?));
        let value = number.value(mark)?;
        if mark.is_none() && number.is_ambiguous() {
            let message = format!("{} was read as {value}, but its separator has two meanings", quoted(line));
            self.doubt(path, message + "; set `locale`");
        }
        Some(match factor {
            Some(factor) => Typed { value: price::number(unit::scaled(value, factor)), shown: Some(line.into()) },
            None => Typed::plain(price::number(value)),
        })
    }

    fn dated(&mut self, path: &str, line: &str, reading: date::Reading) -> Option<Typed> {
        match reading {
            date::Reading::Day(day) => Some(Typed::plain(day.to_string().into())),
            date::Reading::Instant(time) => Some(Typed { value: time.to_string().into(), shown: Some(line.into()) }),
            date::Reading::Ambiguous(_) => {
                self.doubt(path, format!("{} was kept as text, {}", quoted(line), date::WHICH_ORDER));
                None
            }
        }
    }
}

/// A column that is known to hold a date may also hold it as a number.
pub fn published(column: &str, value: &Value, typing: &mut Typing) -> Option<Typed> {
    let line = text::of(value);
    let reading = date::of_date_column(&line, typing.normaliser.order(column))?;
    typing.dated(column, &line, reading).map(|typed| Typed::plain(typed.value))
}

/// Returns whether the text is what exports write for no value.
pub fn is_nothing(text: &str) -> bool {
    text.is_empty() || NOTHING.iter().any(|nothing| nothing.eq_ignore_ascii_case(text))
}

/// `#N/A`, `#DIV/0!`, `#NAME?` and their translations.
fn is_spreadsheet_error(text: &str) -> bool {
    let shouts = !text.contains(char::is_lowercase) && text.len() < 12;
    text.starts_with('#') && shouts && (text.ends_with(['!', '?']) || ["#N/A", "#NV"].contains(&text))
}
