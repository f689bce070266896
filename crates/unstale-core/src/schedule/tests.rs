use super::*;
use crate::page::State;
use crate::time::{DAY, HOUR, MINUTE};

fn demand(pages: usize) -> Demand {
    Demand { max_age: DAY * 7, min_interval: MINUTE * 15, weight: 1.0, pages, volatility: None }
}

fn scheduler(pages: usize) -> Scheduler {
    Scheduler::new(share(&[demand(pages)], None)[0], Time(0))
}

fn check(scheduler: &mut Scheduler, page: &mut Page, changed: bool, now: Time) -> Duration {
    (page.state, page.last_tried, page.last_scanned) = (State::Indexed, now, Some(now));
    page.last_changed = page.last_changed.filter(|_| !changed).or(Some(now));
    scheduler.checked(page, now);
    page.next_scan.unwrap().since(now)
}

#[test]
fn a_page_is_in_the_folder_of_its_siblings() {
    for (url, expected) in [
        ("https://a.example/docs/a.html", "https://a.example/docs/"),
        ("https://a.example/docs/a/", "https://a.example/docs/"),
        ("https://a.example/docs/a/index.html", "https://a.example/docs/"),
        ("https://a.example/docs/a?next=/b/c", "https://a.example/docs/"),
        ("https://a.example/", "https://a.example/"),
        ("guide/a/index.md", "guide/"),
        ("guide/index.md", ""),
        ("a.md", ""),
    ] {
        assert_eq!(folder(url), expected, "{url}");
    }
}

#[test]
fn whatever_is_seen_a_check_is_planned_between_min_interval_and_max_age() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let max_age = Duration::from_millis(100 << random.u32(..28));
        let min_interval = max_age.mul_f64(random.f64().powi(4));
        let budget = random.bool().then(|| 10f64.powf(random.f64() * 12.0 - 8.0));
        let pace = share(&[Demand { max_age, min_interval, ..demand(random.usize(..1000)) }], budget)[0];
        let (mut scheduler, mut now) = (Scheduler::new(pace, Time(0)), Time(0));
        let mut pages: Vec<_> = (0..5).map(|n| Page::new("s", &format!("https://a.example/{}/{n}", n % 2))).collect();
        for _ in 0..100 {
            now = now + max_age.mul_f64(random.f64().powi(6) * 3.0);
            let page = &mut pages[random.usize(..5)];
            scheduler.spend(random.usize(..50), now);
            scheduler.listed(page, Time(random.i64(0..=now.0)), now);
            let wait = check(&mut scheduler, page, random.bool(), now);
            assert!(wait + Duration::from_millis(1) >= min_interval && wait <= max_age, "{wait:?} at {pace:?}");
            assert!((0.0..=1.0).contains(&scheduler.freshness(&page.rhythm, now, now + max_age)));
            scheduler = serde_json::from_str(&serde_json::to_string(&scheduler).unwrap()).unwrap();
            page.rhythm = serde_json::from_str(&serde_json::to_string(&page.rhythm).unwrap()).unwrap();
        }
    }
}

#[test]
fn a_page_that_changes_at_every_check_is_called_churning_and_shortened_no_further() {
    let (mut scheduler, mut page, mut now) = (scheduler(100), Page::new("s", "https://a.example/live"), Time(0));
    let mut rates = Vec::new();
    for _ in 0..30 {
        now = now + check(&mut scheduler, &mut page, true, now);
        rates.push(page.rhythm.rate);
    }
    assert!(rates[0] < rates[11] && rates[12] == rates[29], "{rates:?}");
    assert!(Rhythm::explain(&page).contains("`ignore`"));
    check(&mut scheduler, &mut page, false, now);
    assert!(!page.rhythm.is_churning());
}

#[test]
fn failures_back_off_up_to_the_promise_and_teach_nothing() {
    let (mut scheduler, mut page) = (scheduler(1), Page::new("s", "https://a.example/"));
    check(&mut scheduler, &mut page, false, Time(0));
    let (history, mut waits) = (page.rhythm.history, Vec::new());
    for failures in [1, 2, 3, 10, u32::MAX] {
        let now = page.next_scan.unwrap();
        (page.state, page.failures, page.last_tried) = (State::Failing, failures, now);
        scheduler.checked(&mut page, now);
        waits.push(page.next_scan.unwrap().since(now));
    }
    assert!(waits[0] < HOUR * 2 && waits[1] == waits[0] * 2 && waits[2] == waits[0] * 4, "{waits:?}");
    assert_eq!((waits[3], page.rhythm.history), (waits[4], history));
    assert!(waits[4] < DAY * 7);
}

#[test]
fn a_budget_goes_by_the_root_of_weight_but_every_promise_is_paid_for() {
    let demands = [demand(1000), Demand { weight: 4.0, ..demand(1000) }];
    let per_day = |budget: f64| -> Vec<_> {
        share(&demands, Some(budget / 86_400.0))
            .iter()
            .map(|pace| (pace.checks_per_second() * 86_400.0).round())
            .collect()
    };
    assert_eq!(per_day(3000.0), [1000.0, 2000.0]);
    assert_eq!(per_day(450.0), [179.0, 271.0]);
    assert_eq!(per_day(1.0), [179.0, 179.0]);
    assert_eq!(per_day(1e9), [96_000.0, 96_000.0]);
}

#[test]
fn what_is_kept_of_a_source_does_not_grow_with_its_folders() {
    let mut scheduler = scheduler(10_000);
    for n in 0..10_000 {
        let mut page = Page::new("s", &format!("https://a.example/{n}/page"));
        check(&mut scheduler, &mut page, true, Time(n));
        check(&mut scheduler, &mut page, true, Time(n) + DAY);
    }
    assert!(serde_json::to_string(&scheduler).unwrap().len() < 150_000);
}

#[test]
fn a_timescale_is_the_nearest_by_ratio() {
    for (interval, name) in [(MINUTE, "hourly"), (HOUR * 5, "daily"), (DAY * 3, "weekly"), (DAY * 400, "monthly")] {
        assert_eq!(Timescale::nearest(interval).name(), name);
    }
}
