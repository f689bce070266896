//! A site is edited at random, and synced after each edit. `UNSTALE_TEST_SEED` picks other edits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::faults::BAD_DAYS;
use crate::rig::{Index, NO_VECTORS, Process, Reply, Request, Site, article, clock_ahead, prose, text};

/// Each page's paragraphs, by their seeds.
type Pages = BTreeMap<String, Vec<u64>>;

struct World {
    site: Site,
    dice: Rng,
    pages: Pages,
    /// Every text that each path has had.
    versions: BTreeSet<(String, Vec<u64>)>,
    next: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        let offset = std::env::var("UNSTALE_TEST_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 100);
        let dice = Rng::with_seed(seed + offset);
        let mut world =
            Self { site: Site::manual(0), dice, pages: Pages::new(), versions: BTreeSet::new(), next: 2000 };
        (0..16).for_each(|_| world.add());
        world.publish();
        world
    }

    fn fresh(&mut self) -> u64 {
        self.next += 1;
        self.next
    }

    fn add(&mut self) {
        let (path, paragraphs) =
            (format!("/docs/{}", self.fresh()), (0..self.dice.usize(1..9)).map(|_| self.fresh()).collect());
        self.pages.insert(path, paragraphs);
    }

    fn edit(&mut self, copies: bool) {
        let path = self.dice.choice(self.pages.keys()).unwrap().clone();
        let (new, mut paragraphs) = (self.fresh(), self.pages[&path].clone());
        let (at, other) = (self.dice.usize(..paragraphs.len()), format!("/docs/{new}"));
        match self.dice.u8(..9) {
            0 => paragraphs[at] = new,
            1 => paragraphs.insert(at, new),
            2 if paragraphs.len() > 1 => drop(paragraphs.remove(at)),
            3 => paragraphs.swap(0, at),
            4 => paragraphs = vec![new],
            5 if self.pages.len() > 14 => {
                self.site.delete(&path);
                return drop(self.pages.remove(&path));
            }
            6 => {
                self.site.put(&path, Reply::redirect(301, &other));
                self.pages.remove(&path);
                return drop(self.pages.insert(other, paragraphs));
            }
            7 if copies => drop(self.pages.insert(other, paragraphs.clone())),
            _ => self.add(),
        }
        self.pages.insert(path, paragraphs);
    }

    fn publish(&mut self) {
        for (path, paragraphs) in &self.pages {
            let body: String = paragraphs.iter().map(|seed| prose(*seed) + "\n").collect();
            self.site.put(path, Reply::html(200, article("A page", &body)));
            self.versions.insert((path.clone(), paragraphs.clone()));
        }
        let urls: Vec<String> = self.pages.keys().map(|path| self.site.url(path)).collect();
        self.site.put("/sitemap.xml", Reply::typed("text/plain", urls.join("\n")));
    }

    fn assert_as_if_afresh(&self, index: &Index) {
        let afresh = Index::of(&self.site, "");
        afresh.sync(0);
        assert_eq!(chunks(index), chunks(&afresh));
        index.run(&["verify"], &[0]);
    }

    /// Checks that each page is wholly one of its true versions, and gives their paths.
    fn indexed(&self, index: &Index) -> BTreeSet<String> {
        let seeds: BTreeMap<String, u64> = (2000..=self.next).map(|seed| (prose(seed), seed)).collect();
        let mut paths = BTreeSet::new();
        for (url, text) in index.texts().into_iter().filter(|(url, _)| !url.ends_with("/docs/")) {
            let path = url.replace(&self.site.url(""), "");
            let lines = text.lines().filter(|line| !line.is_empty() && *line != "# A page");
            let paragraphs =
                lines.map(|line| *seeds.get(line).unwrap_or_else(|| panic!("{url} never said: {line}"))).collect();
            assert!(self.versions.contains(&(path.clone(), paragraphs)), "{url} is torn");
            paths.insert(path);
        }
        paths
    }
}

/// Bad days on which every page keeps its title, and loses what stood under it.
const LOST_BODIES: [fn(&Request) -> Option<Reply>; 3] = [
    |request| under_the_title(request, ""),
    |request| under_the_title(request, "Connectez-vous pour continuer."),
    |request| under_the_title(request, &format!("{} is for members. {}", request.path, prose(77))),
];

fn under_the_title(request: &Request, body: &str) -> Option<Reply> {
    let is_a_page = request.path.strip_prefix("/docs/")?.parse::<u64>().is_ok();
    is_a_page.then(|| Reply::html(200, article("A page", body)))
}

fn chunks(index: &Index) -> Vec<[String; 4]> {
    let essence = |chunk: Value| ["url", "id", "heading", "text"].map(|key| text(&chunk[key]).to_owned());
    index.lines(&["export"]).into_iter().map(essence).collect()
}

#[test]
fn syncing_after_each_edit_gives_the_chunks_of_a_fresh_index() {
    for seed in 0..3 {
        let mut world = World::new(seed);
        let index = Index::of(&world.site, "");
        for _ in 0..20 {
            (0..world.dice.u8(1..4)).for_each(|_| world.edit(true));
            world.publish();
            index.sync(0);
        }
        world.assert_as_if_afresh(&index);
    }
}

#[test]
fn through_faults_and_kills_every_page_is_a_true_version_and_nothing_live_is_removed() {
    let mut world = World::new(7);
    let index = Index::of(&world.site, "");
    index.sync(0);
    let mut before = world.indexed(&index);
    for step in 0..30 {
        (0..world.dice.u8(1..4)).for_each(|_| world.edit(false));
        world.publish();
        match world.dice.u8(..5) {
            0 => world.site.heal(),
            // A new page has no earlier text to be judged against, so only the indexed ones lose their bodies.
            4 => {
                let fault = world.dice.choice(LOST_BODIES).unwrap();
                let indexed: BTreeSet<String> =
                    before.iter().filter(|path| world.pages.contains_key(*path)).cloned().collect();
                world.site.intercept(move |request| fault(request).filter(|_| indexed.contains(&request.path)));
            }
            1 => world.site.intercept(world.dice.choice(BAD_DAYS).unwrap().1),
            // Some pages, in any way that says nothing of them.
            _ => world.site.intercept(move |request| {
                let luck = unstale_core::Hash::of(format!("{step} {}", request.path)).short().unsigned_abs() as usize;
                BAD_DAYS[[0, 3, 4, 5, 6][luck % 5]].1(request).filter(|_| luck % 7 < 2)
            }),
        }
        if world.dice.bool() {
            let _killed = Process(index.command(&["sync"]).spawn().unwrap());
            std::thread::sleep(Duration::from_millis(world.dice.u64(10..400)));
        } else {
            index.run(&["sync"], &[0, 3]);
        }
        let after = world.indexed(&index);
        let lost: Vec<_> = before.difference(&after).filter(|path| world.pages.contains_key(*path)).collect();
        assert!(lost.is_empty(), "step {step} removed {lost:?}");
        index.run(&["verify"], &[0]);
        before = after;
    }
    world.site.heal();
    index.run(&["sync", "--accept-removals"], &[0]);
    world.assert_as_if_afresh(&index);
}

#[test]
fn through_bad_days_of_single_hosts_and_jumps_of_the_clock_a_list_loses_nothing_and_catches_up() {
    let mut dice = World::new(8).dice;
    // A host with one page, a host with a few, and a host with most of them.
    let hosts = [(Site::empty(), 0..1), (Site::empty(), 1..4), (Site::empty(), 4..20)];
    let urls: Vec<String> =
        hosts.iter().flat_map(|(site, pages)| pages.clone().map(|n| site.url(&format!("/docs/{n}")))).collect();
    let index = Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'list'\nurls = {urls:?}\n"));
    let publish = |edition: u32| {
        for (site, pages) in &hosts {
            for n in pages.clone() {
                let body = format!("{}\n{} Edition {edition}.", prose(n), prose(n + 100));
                site.put(&format!("/docs/{n}"), Reply::html(200, article("A page", &body)));
            }
        }
    };
    publish(0);
    index.sync(0);
    for edition in 1..=16 {
        publish(edition);
        let unlucky = dice.usize(..hosts.len());
        let (site, pages) = &hosts[unlucky];
        // A host's only page cannot show that its 404, or its wholly new text, is not true.
        let has_company = pages.clone().count() > 1;
        let bad_days = BAD_DAYS.iter().filter(|(name, _)| has_company || *name != "404").map(|(_, fault)| *fault);
        let lost_bodies = LOST_BODIES.into_iter().take(if has_company { 3 } else { 2 });
        site.intercept(
            dice.choice(bad_days.chain(lost_bodies.clone()).chain(lost_bodies).collect::<Vec<_>>()).unwrap(),
        );
        let clock = dice.choice(["+0d", "+0d", "+2d", "+400d", "-30d"]).and_then(clock_ahead);
        let ended = index.command(&["sync"]).envs(clock.into_iter().flatten()).output().unwrap();
        assert_eq!(ended.status.code(), Some(3), "edition {edition}: {}", String::from_utf8_lossy(&ended.stderr));
        let texts = index.texts();
        for (n, url) in (0..).zip(&urls) {
            let text = texts.get(url).unwrap_or_else(|| panic!("edition {edition} lost {url}"));
            assert!(text.contains(&prose(n)), "edition {edition} replaced {url} by {text}");
            assert!(pages.contains(&n) || text.contains(&format!("Edition {edition}.")), "{url} is stale");
        }
        site.heal();
    }
    index.sync(0);
    assert!(index.texts().values().all(|text| text.contains("Edition 16.")));
    assert_eq!(index.json(&["status", "--check"], 0)["health"], "ok");
}
