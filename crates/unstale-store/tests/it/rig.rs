//! A new store of either kind, and short ways to write to it as the engine does.

use tempfile::TempDir;
use unstale_core::page::{Change, Page};
use unstale_core::plan::{self, Capture, Outcome, Raw, Write};
use unstale_core::{Document, ModelId, PassageId, Served, Time};
use unstale_store::{Batch, ChangeQuery, Committed, Cutoffs, Query, Result, Store};

pub const SOURCE: &str = "docs";

pub enum Place {
    Folder(TempDir),
    Database { server: String, name: String },
}

impl Place {
    pub fn folder() -> Self {
        Self::Folder(TempDir::new().unwrap())
    }

    pub async fn database() -> Option<Self> {
        let Ok(server) = std::env::var("UNSTALE_TEST_POSTGRES") else {
            assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "UNSTALE_TEST_POSTGRES is not set");
            eprintln!("skipped: UNSTALE_TEST_POSTGRES names no server");
            return None;
        };
        let name = format!("store_{:x}", fastrand::u64(..));
        // A language's collation, which most servers have, must not change any order.
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'");
        unstale_postgres::connect(&server).await.unwrap().batch_execute(&create).await.unwrap();
        Some(Self::Database { server, name })
    }

    pub fn url(&self) -> String {
        let Self::Database { server, name } = self else { panic!("a folder has no URL") };
        format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' })
    }

    /// A handle that shares nothing with any other, as another process's would.
    pub async fn open(&self) -> Result<Store> {
        match self {
            Self::Folder(folder) => Store::open(folder.path()).await,
            Self::Database { .. } => Store::connect(&self.url()).await,
        }
    }

    /// Runs statements behind the store's back.
    pub async fn tamper(&self, sqlite: &str, postgres: &str) {
        if let Self::Folder(folder) = self {
            return rusqlite::Connection::open(folder.path().join("store.sqlite"))
                .unwrap()
                .execute_batch(sqlite)
                .unwrap();
        }
        let client = unstale_postgres::connect(&self.url()).await.unwrap();
        client.batch_execute(&format!("SET search_path = unstale, public; {postgres}")).await.unwrap();
    }

    pub async fn number(&self, sql: &str) -> i64 {
        if let Self::Folder(folder) = self {
            let connection = rusqlite::Connection::open(folder.path().join("store.sqlite")).unwrap();
            return connection.query_row(sql, [], |row| row.get(0)).unwrap();
        }
        let client = unstale_postgres::connect(&self.url()).await.unwrap();
        client.batch_execute("SET search_path = unstale, public").await.unwrap();
        client.query_one(sql, &[]).await.unwrap().get(0)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Self::Database { server, name } = self else { return };
        let dropped = async {
            let client = unstale_postgres::connect(server).await.ok()?;
            client.batch_execute(&format!("DROP DATABASE {name} WITH (FORCE)")).await.ok()
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(dropped))));
    }
}

pub struct Rig {
    pub store: Store,
    pub place: Place,
}

impl Rig {
    pub async fn sqlite() -> Self {
        Self::at(Place::folder()).await
    }

    pub async fn postgres() -> Option<Self> {
        Some(Self::at(Place::database().await?).await)
    }

    async fn at(place: Place) -> Self {
        let store = place.open().await.unwrap();
        store.declare(SOURCE, None, Time(0)).await.unwrap();
        Self { store, place }
    }

    pub async fn tamper(&self, sql: &str) {
        self.place.tamper(sql, sql).await;
    }

    pub async fn rows(&self, table: &str) -> i64 {
        self.place.number(&format!("SELECT count(*) FROM {table}")).await
    }

    pub async fn page(&self, url: &str) -> Page {
        self.store.pages_at(SOURCE, vec![url.into()]).await.unwrap().remove(0)
    }

    /// What a check leads to, with the guard's consent.
    pub async fn planned(&self, url: &str, outcome: Outcome, at: i64) -> Write {
        let page = self.page(url).await;
        let old = self.store.document(page.id, None).await.unwrap();
        let mut write = plan::plan(page, old.as_ref(), outcome, Time(at));
        match write.staged.take() {
            Some(staged) => plan::release(write.page, old.as_ref(), staged),
            None => write,
        }
    }

    pub async fn commit(&self, writes: impl IntoIterator<Item = Write>, at: i64) -> Committed {
        self.store.commit(Batch::of(writes).unwrap(), Time(at)).await.unwrap()
    }

    pub async fn put(&self, url: &str, document: Document, at: i64) -> Committed {
        self.commit([self.planned(url, fetched(document), at).await], at).await
    }

    pub async fn say(&self, url: &str, text: &str, at: i64) -> Committed {
        self.put(url, Document::text("Page", text), at).await
    }

    pub async fn remove(&self, url: &str, at: i64) -> Committed {
        self.commit([self.planned(url, Outcome::missing("HTTP 404"), at).await], at).await
    }

    pub async fn served(&self) -> Vec<Served> {
        let (mut stretches, mut all) = (self.store.chunks(Cutoffs::default()), Vec::new());
        while let Some(stretch) = stretches.recv().await {
            all.extend(stretch.unwrap());
        }
        all
    }

    pub async fn texts(&self) -> Vec<String> {
        self.served().await.into_iter().map(|chunk| chunk.text).collect()
    }

    pub async fn log(&self) -> Vec<Change> {
        self.store.changes(ChangeQuery { limit: usize::MAX, ..ChangeQuery::default() }).await.unwrap()
    }

    /// The URL of each hit.
    pub async fn found(&self, query: Query) -> Vec<String> {
        self.store.search(query).await.unwrap().into_iter().map(|hit| hit.chunk.url).collect()
    }

    /// Aims at the model, and makes every pending vector. Returns the model and how many that was.
    pub async fn embed(&self, identity: &str, dimensions: usize) -> (ModelId, usize) {
        let model = self.store.set_target_model(Some(identity.into())).await.unwrap().target.unwrap().id;
        let pending = self.store.pending(PassageId::NONE, usize::MAX).await.unwrap();
        let vectors = pending.iter().map(|one| (one.passage, vector(&one.text, dimensions))).collect();
        self.store.put_vectors(model, vectors).await.unwrap();
        (model, pending.len())
    }

    pub async fn assert_whole(&self) {
        assert_eq!(self.store.verify(false, Time(0)).await.unwrap(), [""; 0]);
    }
}

pub fn fetched(document: Document) -> Outcome {
    let raw = Raw { bytes: document.markdown().into(), content_type: Some("text/markdown".into()), links: "/a".into() };
    Outcome::Fetched(Box::new(Capture { document, raw: Some(raw), ..Capture::default() }))
}

/// The first write of a page.
pub fn first(url: &str, document: Document) -> Write {
    plan::plan(Page::new(SOURCE, url), None, fetched(document), Time(1))
}

pub fn words(words: &str) -> Query {
    Query { words: Some(words.into()), k: 10, ..Query::default() }
}

pub fn near(model: ModelId, text: &str, dimensions: usize) -> Query {
    Query { vector: Some((model, vector(text, dimensions))), k: 10, ..Query::default() }
}

/// The sum of a random direction for each word, so texts that share words lie close together.
pub fn vector(text: &str, dimensions: usize) -> Vec<f32> {
    let mut sum = vec![0.0; dimensions];
    for word in text.split_whitespace() {
        let mut random = fastrand::Rng::with_seed(xxhash_rust::xxh3::xxh3_64(word.as_bytes()));
        sum.iter_mut().for_each(|part| *part += random.f32() - 0.5);
    }
    let length = sum.iter().map(|part| part * part).sum::<f32>().sqrt();
    sum.into_iter().map(|part| part / length).collect()
}

/// Words that no other seed gives.
pub fn prose(seed: u64, count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| (0..7).map(|_| random.lowercase()).collect()).collect::<Vec<String>>().join(" ")
}

/// A page of one chunk for each seed.
pub fn sections(seeds: &[u64]) -> Document {
    let section = |seed: &u64| format!("## {}\n\n{}", prose(seed + 1000, 1), prose(*seed, 170));
    Document::text("Page", seeds.iter().map(section).collect::<Vec<_>>().join("\n\n"))
}
