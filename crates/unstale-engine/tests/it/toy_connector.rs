//! A new kind of source in one file. It implements two methods, and gets scheduling, the guard, `max_age` and `explain`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tempfile::TempDir;
use unstale_core::plan::{Capture, Outcome};
use unstale_core::time::{HOUR, MINUTE};
use unstale_core::{Document, Time};
use unstale_engine::{
    Clock, Connector, Counts, Engine, Evidence, Listed, Options, ProblemKind, Result, Run, Search, Settings, Setup,
};

/// A notice board in memory, with the text of each notice by its URL.
#[derive(Default)]
struct Board(Mutex<BTreeMap<String, String>>);

#[async_trait]
impl Connector for Board {
    async fn list(&self, run: &Arc<Run>) -> Result<Listed> {
        let notices = self.0.lock().unwrap().clone();
        for url in run.live_urls().await?.iter().filter(|url| !notices.contains_key(*url)) {
            run.apply(run.page(url).await?, Outcome::missing("it was taken down")).await?;
        }
        for (url, text) in notices {
            let capture = Capture { document: Document::text("Notice", text), ..Capture::default() };
            run.apply(run.page(&url).await?, Outcome::Fetched(Box::new(capture))).await?;
        }
        Ok(Listed::Pages(Evidence::default()))
    }

    async fn explain_absence(&self, _url: &str) -> Result<String> {
        Ok("nobody has pinned it to the board".into())
    }
}

/// An index of a board with twelve notices, whose clock moves only when a test moves it.
struct Rig {
    board: Arc<Board>,
    engine: Engine,
    time: Arc<Mutex<Time>>,
    _folder: TempDir,
}

impl Rig {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let toml = "[embedder]\nkind = 'none'\n[[source]]\nname = 'board'\npath = 'board'\nmax_age = '1h'";
        let board = Arc::<Board>::default();
        let time = Arc::new(Mutex::new("2030-01-01".parse::<Time>().unwrap()));
        let read_time = time.clone();
        let setup = Setup {
            clock: Clock::new(move || *read_time.lock().unwrap()),
            connectors: [("board".to_owned(), board.clone() as Arc<dyn Connector>)].into(),
            ..Setup::default()
        };
        let engine = Engine::open(Settings::in_memory(folder.path(), toml.into()).unwrap(), setup).await.unwrap();
        let rig = Self { board, engine, time, _folder: folder };
        (0..12).for_each(|room| rig.pin(room, "nine"));
        assert_eq!(rig.sync_due_after(Duration::ZERO).await.added, 12);
        rig
    }

    fn pin(&self, room: u32, hour: &str) {
        let text = format!("Room{room} is cleaned every weekday, and it opens to visitors at {hour}.");
        self.board.0.lock().unwrap().insert(format!("board://{room}"), text);
    }

    fn wait(&self, duration: Duration) {
        let mut time = self.time.lock().unwrap();
        *time = *time + duration;
    }

    async fn sync_due_after(&self, duration: Duration) -> Counts {
        self.wait(duration);
        self.engine.syncer.sync(&[], &Options { due: true, ..Options::default() }).await.unwrap().counts
    }
}

#[tokio::test]
async fn it_is_read_again_when_that_is_due_and_no_sooner() {
    let rig = Rig::new().await;
    rig.pin(3, "ten");
    assert_eq!(rig.sync_due_after(MINUTE).await.checked, 0);
    assert_eq!(rig.sync_due_after(MINUTE * 47).await.changed, 1);
    assert!(rig.engine.monitor.status().await.unwrap().ok);
    rig.wait(HOUR * 2);
    assert_eq!(rig.engine.monitor.status().await.unwrap().sources[0].stale, 12);
}

#[tokio::test]
async fn it_is_read_again_at_once_when_the_clock_has_gone_back() {
    let rig = Rig::new().await;
    rig.pin(3, "ten");
    *rig.time.lock().unwrap() = "2029-01-01".parse().unwrap();
    assert_eq!(rig.sync_due_after(Duration::ZERO).await.changed, 1);
    assert_eq!(rig.sync_due_after(MINUTE).await.checked, 0);
}

#[tokio::test]
async fn its_mass_removal_is_held_until_the_user_consents() {
    let rig = Rig::new().await;
    rig.board.0.lock().unwrap().retain(|url, _| url == "board://0");
    let counts = rig.sync_due_after(HOUR).await;
    assert_eq!((counts.held, counts.removed), (11, 0));
    let problems = rig.engine.monitor.status().await.unwrap().sources.remove(0).problems;
    assert_eq!(problems.iter().map(|problem| problem.kind).collect::<Vec<_>>(), [ProblemKind::Held]);
    rig.wait(MINUTE);
    assert_eq!(rig.engine.syncer.accept_removals("board").await.unwrap().counts.removed, 11);
}

#[tokio::test]
async fn a_question_with_max_age_has_it_read_first() {
    let rig = Rig::new().await;
    rig.pin(3, "ten");
    rig.wait(MINUTE * 5);
    let search = Search { max_age: Some(MINUTE), ..Search::new("Room3") };
    // A search waits only seconds for its check, which a busy machine may need longer for. The check goes on meanwhile.
    for _ in 0..20 {
        let hit = rig.engine.searcher.search(&search).await.unwrap().hits.remove(0);
        if !hit.stale {
            return assert!(hit.chunk.text.ends_with("at ten."), "{}", hit.chunk.text);
        }
    }
    panic!("the hit stayed stale");
}

#[tokio::test]
async fn explain_says_why_each_of_its_urls_is_in_or_out() {
    let rig = Rig::new().await;
    rig.board.0.lock().unwrap().remove("board://1");
    rig.sync_due_after(HOUR).await;
    for (url, reason) in
        [("board://0", "It is indexed"), ("board://1", "taken down"), ("board://99", "nobody has pinned")]
    {
        let reasons = rig.engine.explainer.explain(url).await.unwrap().remove(0).reasons;
        assert!(reasons[0].contains(reason), "{url}: {reasons:?}");
    }
}
