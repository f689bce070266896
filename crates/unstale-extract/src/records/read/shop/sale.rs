//! Chooses between a regular price and a sale price, by the dates of the sale.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use unstale_core::Time;
use unstale_core::time::DAY;

use crate::price::{self, Hints};
use crate::records::habits::Habits;
use crate::records::value::date::{self, Order, Reading};
use crate::records::value::{is_nothing, money, text};
use crate::records::{Normaliser, Object, columns, quoted};

/// What exports write for no sale, beside what they write for no value.
const NO_SALE: [&str; 3] = ["none", "no", "false"];

pub struct Sales {
    now: Time,
    currency: Option<String>,
    locale: Option<String>,
    has_dates_ahead: Arc<AtomicBool>,
}

impl Sales {
    pub fn new(normaliser: &Normaliser, habits: &Habits) -> Self {
        Self {
            now: normaliser.now,
            currency: normaliser.currency.clone(),
            locale: normaliser.locale.clone(),
            has_dates_ahead: habits.has_dates_ahead.clone(),
        }
    }

    /// Makes the row's `sale_price` its `price` if the sale is on, and otherwise removes it. Either date may be empty.
    ///
    /// Fails if the price that is charged now cannot be known.
    pub fn apply(&self, row: &mut Object, start: &str, end: &str) -> Result<(), String> {
        let Some(sale) = row.remove("sale_price").filter(|sale| !columns::is_blank(sale)) else { return Ok(()) };
        let written = text::of(&sale);
        if is_nothing(&written) || NO_SALE.iter().any(|word| word.eq_ignore_ascii_case(&written)) {
            return Ok(());
        }
        let start = self.period(start)?.map(|(first, _)| first);
        let end = self.period(end)?.map(|(_, last)| last);
        if start.max(end).is_some_and(|time| time >= self.now) {
            self.has_dates_ahead.store(true, Ordering::Relaxed);
        }
        let is_on = start.is_none_or(|start| start <= self.now) && end.is_none_or(|end| self.now <= end);
        if !is_on {
            return Ok(());
        }
        let amount = self.amount(&sale).filter(|amount| *amount >= 0.0).ok_or_else(|| {
            let sale = quoted(&written);
            format!("the sale price {sale} is no amount, so the price is unknown; write an amount, or leave it empty")
        })?;
        let regular = row.get("price").and_then(|regular| self.amount(regular));
        if regular.is_none_or(|regular| amount < regular) {
            row.insert("price".into(), sale);
            row.insert("sale_price".into(), price::number(amount));
            row.extend(regular.map(|regular| ("regular_price".into(), price::number(regular))));
            row.extend(end.map(|end| ("sale_ends".into(), end.to_string().into())));
        }
        Ok(())
    }

    pub fn amount(&self, value: &Value) -> Option<f64> {
        let hints = Hints { currency: self.currency.as_deref(), locale: self.locale.as_deref() };
        value.as_f64().or_else(|| money::read(value.as_str()?.trim(), &hints, true).amount)
    }

    /// Returns the first and the last second that a date or a time covers.
    fn period(&self, text: &str) -> Result<Option<(Time, Time)>, String> {
        const SECOND: std::time::Duration = std::time::Duration::from_secs(1);
        let text = text.trim();
        if text.is_empty() {
            return Ok(None);
        }
        let unreadable = |why: &str| format!("the sale's date {} cannot be read, {why}", quoted(text));
        match date::of_date_column(text, self.locale.as_deref().and_then(Order::of_locale)) {
            Some(Reading::Instant(time)) => Ok(Some((time, time))),
            Some(Reading::Day(day)) => day.to_string().parse().map(|first: Time| Some((first, first + DAY - SECOND))),
            Some(Reading::Ambiguous(_)) => Err(unreadable(date::WHICH_ORDER)),
            None => Err(unreadable("so the price is unknown; write it as 2026-08-01 or 2026-08-01T06:00+0200")),
        }
    }
}
