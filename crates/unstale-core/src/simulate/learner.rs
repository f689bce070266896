//! Runs the real scheduler against the simulated site, in the order that the engine takes its work.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::site::{Score, Site};
use super::trace::Trace;
use super::{Estimate, Setup, Sitemap};
use crate::Time;
use crate::page::{Page, State};
use crate::schedule::{Pace, Scheduler};

/// The number of times that the estimated freshness is compared with the truth. It is prime, so that the samples do not
/// fall in step with a weekly rhythm.
const SAMPLES: i64 = 499;

struct Run<'a> {
    site: Site<'a>,
    scheduler: Scheduler,
    pages: Vec<Page>,
    due: BTreeSet<(Time, usize)>,
    /// For each folder, the checks of the pages under it, oldest first. An entry lapses when its page is checked again.
    checks: Vec<VecDeque<(Time, usize)>>,
    folders: HashMap<&'a str, usize>,
    folders_of: Vec<Vec<usize>>,
}

enum Event {
    Create(usize),
    Delete(usize),
    Sample,
}

pub(super) fn replay(trace: &Trace, setup: &Setup, scale: f64) -> (Score, Estimate) {
    let mean_interval = Duration::from_secs_f64(setup.bound(setup.every.as_secs_f64() * scale));
    let pace =
        Pace { max_age: setup.max_age, min_interval: setup.min_interval, pages: 0, mean_interval, budgeted: true };
    let mut run = Run::new(Site::new(trace), pace, setup.seed);
    let (mut now, mut samples) = (Time(0), Vec::new());
    for (at, event) in events(&run.site, trace.end) {
        while let Some(next) = run.next_round(setup.sitemap, now).filter(|next| *next < at) {
            now = next;
            run.round(setup.sitemap, now);
        }
        now = at;
        match event {
            Event::Create(page) => run.create(page, now),
            Event::Delete(page) => run.delete(page),
            Event::Sample => samples.extend(run.freshness(now)),
        }
    }
    (run.site.finish(), Estimate::of(&samples))
}

fn events(site: &Site, end: Time) -> Vec<(Time, Event)> {
    let lives = site.pages().enumerate();
    let mut events: Vec<_> =
        lives.flat_map(|(page, (_, from, to))| [(from, Event::Create(page)), (to, Event::Delete(page))]).collect();
    let from = site.scored_from().0;
    events.extend((0..SAMPLES).map(|n| (Time(from + (end.0 - from) * n / SAMPLES), Event::Sample)));
    events.sort_by_key(|(at, _)| *at);
    events
}

impl<'a> Run<'a> {
    fn new(site: Site<'a>, pace: Pace, seed: u64) -> Self {
        let mut folders = HashMap::from([("", 0)]);
        let (mut pages, mut folders_of) = (Vec::new(), Vec::new());
        for (index, (path, ..)) in site.pages().enumerate() {
            let ends = [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
            let number = |end: usize| {
                let next = folders.len();
                *folders.entry(&path[..end]).or_insert(next)
            };
            folders_of.push(ends.map(number).collect());
            // The scheduler's jitter is a hash of the URL, so the seed is put in the URL's query to vary it.
            pages.push(Page::new("", &format!("{path}?{seed}-{index}")));
        }
        let (scheduler, checks) = (Scheduler::new(pace, Time(0)), vec![VecDeque::new(); folders.len()]);
        Self { site, scheduler, pages, due: BTreeSet::new(), checks, folders, folders_of }
    }

    fn create(&mut self, page: usize, now: Time) {
        self.scheduler.set_pace(Pace { pages: self.due.len() + 1, ..self.scheduler.pace() });
        (self.pages[page].state, self.pages[page].last_changed) = (State::Indexed, Some(now));
        self.check(page, now);
    }

    fn delete(&mut self, page: usize) {
        self.update(page, |_, page| (page.state, page.next_scan) = (State::Removed, None));
        self.scheduler.set_pace(Pace { pages: self.due.len(), ..self.scheduler.pace() });
    }

    fn next_round(&mut self, sitemap: Sitemap, now: Time) -> Option<Time> {
        let promise = self.longest_unchecked(0).map(|page| self.promised_by(page))?;
        let wanted = if self.scheduler.alarm().is_some() { now } else { self.due.first()?.0 };
        let listings = if sitemap == Sitemap::None { promise } else { self.scheduler.listings_due(now) };
        Some(wanted.max(self.scheduler.allowed_at()).min(promise).min(listings).max(now))
    }

    fn promised_by(&self, page: usize) -> Time {
        self.pages[page].last_tried + self.scheduler.pace().longest()
    }

    fn round(&mut self, sitemap: Sitemap, now: Time) {
        self.scheduler.open_round(now);
        if sitemap != Sitemap::None && self.scheduler.listings_due(now) <= now {
            self.read(sitemap, now);
        }
        while let Some(page) = self.pick(now) {
            self.scheduler.spend(1, now);
            self.check(page, now);
        }
    }

    fn pick(&mut self, now: Time) -> Option<usize> {
        if let Some(page) = self.longest_unchecked(0).filter(|page| self.promised_by(*page) <= now) {
            return Some(page);
        }
        if self.scheduler.allowance() == 0 {
            return None;
        }
        while let Some(folder) = self.scheduler.alarm().map(str::to_owned) {
            match self.folders.get(folder.as_str()).copied().and_then(|number| self.longest_unchecked(number)) {
                Some(page) if self.scheduler.sweeps(&folder, &self.pages[page], now) => return Some(page),
                _ => self.scheduler.calm(&folder),
            }
        }
        while let Some(&(_, page)) = self.due.first().filter(|(due, _)| *due <= now) {
            if self.update(page, |scheduler, page| scheduler.still_due(page, now)) {
                return Some(page);
            }
        }
        None
    }

    fn check(&mut self, page: usize, now: Time) {
        let changed = self.site.fetch(page, now);
        self.update(page, |scheduler, page| {
            (page.last_tried, page.last_scanned) = (now, Some(now));
            page.last_changed = if changed { Some(now) } else { page.last_changed };
            scheduler.checked(page, now);
        });
        for index in 0..self.folders_of[page].len() {
            let folder = self.folders_of[page][index];
            self.checks[folder].push_back((now, page));
            self.longest_unchecked(folder);
        }
    }

    fn read(&mut self, sitemap: Sitemap, now: Time) {
        self.site.fetch_sitemap();
        self.scheduler.spend(1, now);
        self.scheduler.listings_read(1, 0, now);
        for index in 0..self.pages.len() {
            let (modified, page) = (self.site.lastmod(sitemap, index, now), &mut self.pages[index]);
            let before = page.next_scan;
            if self.scheduler.listed(page, modified, now) {
                self.refile(index, before);
            }
        }
    }

    fn update<T>(&mut self, page: usize, change: impl FnOnce(&mut Scheduler, &mut Page) -> T) -> T {
        let before = self.pages[page].next_scan;
        let result = change(&mut self.scheduler, &mut self.pages[page]);
        self.refile(page, before);
        result
    }

    fn refile(&mut self, page: usize, before: Option<Time>) {
        let after = self.pages[page].next_scan;
        if before != after {
            before.map(|due| self.due.remove(&(due, page)));
            self.due.extend(after.map(|due| (due, page)));
        }
    }

    fn longest_unchecked(&mut self, folder: usize) -> Option<usize> {
        let checks = &mut self.checks[folder];
        while let Some(&(at, page)) = checks.front() {
            if self.pages[page].is_live() && self.pages[page].last_tried == at {
                return Some(page);
            }
            checks.pop_front();
        }
        None
    }

    /// The estimated and the true share of pages that match the site.
    fn freshness(&self, now: Time) -> Option<(f64, f64)> {
        let (mut estimated, mut fresh) = (0.0, 0.0);
        for &(_, page) in &self.due {
            estimated += self.scheduler.freshness(&self.pages[page].rhythm, self.pages[page].last_tried, now);
            fresh += f64::from(u8::from(self.site.is_fresh(page, now)));
        }
        (!self.due.is_empty()).then(|| (estimated / self.due.len() as f64, fresh / self.due.len() as f64))
    }
}
