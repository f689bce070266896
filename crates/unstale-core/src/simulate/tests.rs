use super::site::Site;
use super::*;
use crate::Time;

const HOURS: f64 = 8760.0;

fn poisson(random: &mut fastrand::Rng, mean: f64) -> Vec<f64> {
    let gaps = std::iter::successors(Some(0.0), |at| Some(at - mean * (1.0 - random.f64()).ln()));
    gaps.skip(1).take_while(|at| *at < HOURS).collect()
}

/// 200 pages in five folders.
fn site(mut changes: impl FnMut(&mut fastrand::Rng, usize) -> Vec<f64>) -> Trace {
    let mut random = fastrand::Rng::with_seed(3);
    let history = |n: usize| {
        let path = format!("d{}/{n}.md", n / 40);
        History { path, created: 0.0, deleted: None, change_times: changes(&mut random, n) }
    };
    Trace::new((0..200).map(history).collect(), Some(HOURS)).unwrap()
}

fn run(trace: &Trace, policy: Policy, sitemap: Sitemap) -> Outcome {
    simulate(trace, policy, &Setup { sitemap, ..Setup::every(DAY * 7) }).unwrap()
}

fn against_uniform(trace: &Trace, sitemap: Sitemap) -> f64 {
    run(trace, Policy::Unstale, sitemap).stale_share / run(trace, Policy::Uniform, sitemap).stale_share
}

#[test]
fn a_page_is_stale_from_its_first_unseen_change_until_a_fetch_or_its_end() {
    let text = r#"{"path": "a", "created": 0, "deleted": 700, "change_times": [50, 200, 250, 650]}"#;
    let trace = Trace::parse(text, Some(730.0)).unwrap();
    let mut site = Site::new(&trace);
    let found = [40, 100, 199, 300, 400].map(|hour| site.fetch(0, Time(0) + HOUR * hour));
    assert_eq!(found, [false, true, false, true, false]);
    let (score, hour) = (site.finish(), HOUR.as_millis() as f64);
    assert_eq!((score.stale / hour, score.live / hour), (10.0 + 100.0 + 50.0, 610.0));
    assert_eq!((score.fetches, score.changes, score.delay / hour), (5, 3, 100.0 + 50.0 + 50.0));
}

#[test]
fn uniform_matches_the_formula_and_all_policies_spend_alike() {
    let trace = site(|random, _| poisson(random, 500.0));
    let uniform = run(&trace, Policy::Uniform, Sitemap::None);
    let changes_per_check: f64 = 168.0 / 500.0;
    let expected = 1.0 + (-changes_per_check).exp_m1() / changes_per_check;
    assert!((uniform.stale_share / expected - 1.0).abs() < 0.05, "{uniform:?}, not {expected}");
    for policy in Policy::ALL {
        let outcome = run(&trace, policy, Sitemap::None);
        assert!((outcome.fetches as f64 / uniform.fetches as f64 - 1.0).abs() < 0.01, "{outcome:?}");
        // Where all pages change alike nothing beats uniform: a policy that did would be seeing the future.
        assert!((0.96..1.3).contains(&(outcome.stale_share / uniform.stale_share)), "{outcome:?}");
    }
}

#[test]
fn checks_go_to_the_pages_that_change() {
    let trace = site(|random, n| if n % 10 == 0 { poisson(random, 150.0) } else { Vec::new() });
    assert!(against_uniform(&trace, Sitemap::None) < 0.4);
}

#[test]
fn one_found_change_sweeps_its_siblings() {
    let mut random = fastrand::Rng::with_seed(5);
    let releases: Vec<_> = (0..5).map(|_| poisson(&mut random, 900.0)).collect();
    assert!(against_uniform(&site(|_, n| releases[n / 40].clone()), Sitemap::None) < 0.4);
}

#[test]
fn an_honest_sitemap_helps_much_and_a_lying_one_costs_little() {
    let trace = site(|random, n| poisson(random, 300.0 + 20.0 * n as f64));
    let without = against_uniform(&trace, Sitemap::None);
    assert!(against_uniform(&trace, Sitemap::Honest) < 0.15);
    for lying in [Sitemap::Frozen, Sitemap::Now] {
        assert!(against_uniform(&trace, lying) < without * 1.08, "{lying:?}");
    }
}

#[test]
fn the_estimate_of_freshness_is_near_the_truth() {
    let trace = site(|random, n| poisson(random, 100.0 + 10.0 * n as f64));
    let Estimate { estimated, actual, .. } = run(&trace, Policy::Unstale, Sitemap::None).freshness.unwrap();
    assert!(actual < 0.92 && (estimated - actual).abs() < 0.015, "{estimated} for {actual}");
}

#[test]
fn a_bad_trace_is_refused_with_its_line() {
    let good = r#"{"path": "a", "change_times": [2, 1]}"#;
    assert!(Trace::parse(&format!("\u{feff}{good}\r\n\r\n{good}"), None).is_ok());
    for (line, named) in [
        (r#"{"path": "b"}"#, "page 2: missing field `change_times`"),
        (r#"{"path": "b", "change_times": [1767225600]}"#, "hours since the start"),
        (r#"{"path": "b", "change_times": [-1]}"#, "out of range"),
        (r#"{"path": "b", "created": 5, "change_times": [1]}"#, "between `created` and `deleted`"),
        ("path,created", "one page a line"),
    ] {
        let error = Trace::parse(&format!("{good}\n{line}"), None).unwrap_err();
        assert!(error.contains(named), "{error}");
    }
    assert!(Trace::parse("\n", None).is_err());
    let trace = Trace::parse(good, None).unwrap();
    for every in [Duration::ZERO, Duration::from_secs(1)] {
        assert!(simulate(&trace, Policy::Uniform, &Setup::every(every)).unwrap_err().contains("--every"));
    }
}
