use std::collections::VecDeque;

use super::*;
use crate::time::{HOUR, MINUTE};

/// A client that always has a page to ask for.
struct Crawl {
    rate: AdaptiveRate,
    now: Time,
}

impl Crawl {
    fn new() -> Self {
        Self { rate: AdaptiveRate::default(), now: Time(0) + DAY * 1000 }
    }

    fn per_second(&self) -> f64 {
        self.rate.per_second(self.now)
    }

    /// Sends `requests` to a host that answers by the time and the present rate. Returns the rate after the last.
    fn ask(&mut self, requests: usize, mut host: impl FnMut(Time, f64) -> Sign) -> f64 {
        for _ in 0..requests {
            let sign = host(self.now, self.per_second());
            self.rate.hear(Answer { sent: self.now, sign }, self.now);
            self.now = self.now + Duration::from_secs_f64(1.0 / self.per_second());
        }
        self.per_second()
    }

    fn at_full_speed() -> Self {
        let mut crawl = Self::new();
        assert_eq!(crawl.ask(48, |_, _| took(50)), FASTEST);
        crawl
    }

    /// Returns how many of `requests` a host refuses that serves `limit` in any second.
    fn refusals(&mut self, requests: usize, limit: usize) -> usize {
        let mut served = VecDeque::<Time>::new();
        let mut refused = 0;
        self.ask(requests, |now, _| {
            served.retain(|time| now.since(*time) < Duration::from_secs(1));
            if served.len() >= limit {
                refused += 1;
                served.clear();
                return Sign::TooManyRequests;
            }
            served.push_back(now);
            took(5)
        });
        refused
    }
}

fn took(milliseconds: u64) -> Sign {
    Sign::Took(Duration::from_millis(milliseconds))
}

#[test]
fn a_quick_host_gets_4_a_second_at_first_and_25_at_most() {
    let mut crawl = Crawl::new();
    assert_eq!(crawl.ask(WINDOW - 1, |_, _| took(50)), START);
    assert_eq!(crawl.ask(1000, |_, _| took(50)), FASTEST);
}

#[test]
fn the_rate_needs_no_more_than_two_requests_in_flight() {
    for (milliseconds, expected) in [(100, 20.0), (250, 8.0), (500, START), (3000, START)] {
        let reached = Crawl::new().ask(200, |_, _| took(milliseconds));
        assert!((reached - expected).abs() < 0.01, "{reached} at {milliseconds} ms");
    }
}

#[test]
fn each_sign_of_strain_halves_the_rate_at_once() {
    let slowing = (took(400), SLOW_IN_A_ROW);
    for (sign, count) in [(Sign::TooManyRequests, 1), (Sign::Unavailable, 1), (Sign::Failed, 1), slowing] {
        assert_eq!(Crawl::at_full_speed().ask(count, |_, _| sign), FASTEST / 2.0, "{sign:?}");
    }
}

#[test]
fn one_large_page_is_no_strain() {
    let mut crawl = Crawl::at_full_speed();
    crawl.ask(1, |_, _| took(200));
    assert_eq!(crawl.ask(WINDOW - 1, |_, _| took(50)), FASTEST);
}

#[test]
fn the_rate_stops_rising_where_answers_begin_to_slow() {
    let host = |_, rate: f64| took(if rate > 10.0 { 45 } else { 10 });
    assert!((10.0..10.0 * RISE).contains(&Crawl::new().ask(1000, host)));
}

#[test]
fn a_host_that_is_slower_for_its_own_reasons_is_learnt_anew() {
    let mut crawl = Crawl::at_full_speed();
    assert_eq!(crawl.ask(3 * SLOW_IN_A_ROW, |_, _| took(200)), START);
    assert!(crawl.ask(100, |_, _| took(200)) > 9.9);
}

#[test]
fn a_limit_is_found_with_few_refusals_and_kept_for_the_next_run() {
    for limit in [1, 2, 3, 5, 8, 12, 20] {
        let mut crawl = Crawl::new();
        assert!((1..=3).contains(&crawl.refusals(300, limit)), "at {limit} a second");
        crawl.rate = serde_json::from_str(&serde_json::to_string(&crawl.rate).unwrap()).unwrap();
        crawl.now = crawl.now + MINUTE * 20;
        assert!(crawl.refusals(300, limit) <= usize::from(limit < 3), "at {limit} a second");
        assert!(crawl.per_second() > 0.6 * limit as f64, "{} of {limit}", crawl.per_second());
    }
}

#[test]
fn a_limit_fades_over_days() {
    let mut crawl = Crawl::new();
    crawl.refusals(300, 5);
    crawl.now = crawl.now + HOUR;
    assert!(crawl.ask(300, |_, _| took(5)) < 6.0);
    crawl.now = crawl.now + DAY * 3;
    assert_eq!(crawl.ask(300, |_, _| took(5)), FASTEST);
}

#[test]
fn requests_that_were_in_flight_together_count_as_one_refusal() {
    let Crawl { mut rate, now } = Crawl::at_full_speed();
    let later = now + Duration::from_millis(50);
    for sign in [Sign::TooManyRequests, took(50), Sign::TooManyRequests] {
        rate.hear(Answer { sent: now, sign }, later);
    }
    assert_eq!(rate.per_second(later), FASTEST / 2.0);
}

#[test]
fn an_outage_or_broken_pages_leave_no_limit_below_the_start() {
    let mut crawl = Crawl::new();
    assert_eq!(crawl.ask(100, |_, _| Sign::Unavailable), START / 2.0);
    for _ in 0..20 {
        crawl.ask(1, |_, _| Sign::Unavailable);
        crawl.ask(30, |_, _| took(50));
    }
    assert!(crawl.ask(30, |_, _| took(50)) >= START);
}

#[test]
fn a_rate_that_is_not_used_does_not_rise() {
    let mut crawl = Crawl::new();
    for _ in 0..100 {
        crawl.ask(1, |_, _| took(50));
        crawl.now = crawl.now + Duration::from_secs(1);
    }
    assert_eq!(crawl.per_second(), START);
}

#[test]
fn an_answer_that_is_heard_late_changes_nothing() {
    let mut crawl = Crawl::at_full_speed();
    crawl.rate.hear(Answer { sent: crawl.now - MINUTE * 5, sign: Sign::Failed }, crawl.now);
    assert_eq!(crawl.per_second(), FASTEST);
}

#[test]
fn the_rate_starts_over_after_a_rest_or_a_jump_of_the_clock() {
    let now = Crawl::at_full_speed().now;
    for now in [now + HOUR, now - DAY] {
        let mut crawl = Crawl { now, ..Crawl::at_full_speed() };
        assert_eq!((crawl.per_second(), crawl.rate.last_reached()), (START, FASTEST));
        assert_eq!(crawl.ask(48, |_, _| took(50)), FASTEST);
    }
}

#[test]
fn whatever_the_answers_the_rate_stays_in_bounds_and_rises_only_on_a_success() {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut crawl = Crawl::new();
    for _ in 0..20_000 {
        let sign = match dice.u8(..) {
            0 => Sign::TooManyRequests,
            1 => Sign::Unavailable,
            2 => Sign::Failed,
            3..20 => took(dice.u64(..2000)),
            _ => took(dice.u64(..20)),
        };
        let before = crawl.per_second();
        let after = crawl.ask(1, |_, _| sign);
        assert!((SLOWEST..=FASTEST).contains(&after));
        assert!(after <= if matches!(sign, Sign::Took(_)) { before * RISE } else { before });
    }
}
