//! Asks the origin of each chosen page once, with the code of a sync, whose store is here only in memory.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};
use unstale_core::standing::Standing;
use unstale_core::standing::foreign::Boilerplate;
use unstale_net::cookies::Cookies;
use unstale_store::Store;

use super::rows::{PageRows, Texts};
use super::takeover::quoted;
use super::verdict::{self, Judged, origin};
use super::{AuditOptions, SAMPLE_PAGES};
use crate::compute::compute;
use crate::ingest::{Ingest, RunSetup};
use crate::sources::site::{Finding, PageReader};
use crate::{Clock, Context, Error, Event, Observer, Result, Run, Settings};

const SOURCE: &str = "audit";
/// This many pages are in hand at once, which bounds the text in memory.
const AT_ONCE: usize = 16;
/// A sample of the default size starts no page after this time, and waits this much longer for those that it started.
const SAMPLE_TIME: Duration = Duration::from_secs(55);
const GRACE: Duration = Duration::from_secs(15);
/// No sample is given more than this many times that time.
const MOST_SAMPLE_TIMES: f64 = 10_000.0;
/// Boilerplate is learned from this many pages, which is plenty to show it and bounds the memory.
const BOILERPLATE_PAGES: usize = 300;

/// Returns what became of the pages that there was time for, and a warning for each host that may have had a bad day.
pub async fn check(
    pages: Vec<PageRows>,
    mut texts: Texts,
    options: &AuditOptions,
    observer: Observer,
) -> Result<(Vec<Judged>, Vec<String>)> {
    if pages.is_empty() {
        return Ok(Default::default());
    }
    let run = start(&pages, options, observer).await?;
    let reader = PageReader::new(&run).await?;
    let checked = async {
        let mut judged = judge_all(&run, &reader, pages, &mut texts, options).await?;
        let max_removed = if options.accept_removals { 1.0 } else { run.source.max_removed };
        let warnings = guard(&reader, &mut judged, max_removed).await?;
        Ok::<_, Error>((judged, warnings))
    };
    let checked = checked.await;
    reader.close().await;
    run.context.tell(Event::Checked { source: SOURCE });
    checked
}

/// Starts a dry run of a source that names each host of the pages.
async fn start(pages: &[PageRows], options: &AuditOptions, observer: Observer) -> Result<Arc<Run>> {
    let hosts: BTreeSet<String> = pages.iter().map(|page| quoted(&format!("{}/", origin(&page.url)))).collect();
    let mut toml = format!("[[source]]\nname = '{SOURCE}'\nurls = [{}]\n", Vec::from_iter(hosts).join(", "));
    if let Some(rate) = options.requests_per_second {
        toml += &format!("[fetch]\nrequests_per_second = {rate:?}\n");
    }
    let settings = Settings::in_memory(Path::new("."), toml)?;
    let (config, config_hash) = settings.load()?;
    let mut source = config.sources[0].clone();
    if let Some(file) = &options.cookies {
        Cookies::new(file.clone()).check().map_err(Error::usage)?;
    }
    source.web.cookies.clone_from(&options.cookies);
    source.web.obey_robots = !options.ignore_robots;
    source.web.public_only = options.public_only;
    let context = Arc::new(Context {
        folder: settings.folder.clone(),
        store: Store::in_memory().await?,
        settings,
        config: Arc::new(config),
        config_hash,
        clock: Clock::default(),
        observer,
        signals: Arc::default(),
        tracker: Default::default(),
    });
    Ingest::new(&context).start(&source, RunSetup { dry_run: Some(Arc::default()), ..RunSetup::default() }).await
}

async fn judge_all(
    run: &Run,
    reader: &PageReader,
    pages: Vec<PageRows>,
    texts: &mut Texts,
    options: &AuditOptions,
) -> Result<Vec<Judged>> {
    let boilerplates = learn_boilerplate(&pages, texts).await?;
    let time = SAMPLE_TIME.mul_f64((options.pages as f64 / SAMPLE_PAGES as f64).clamp(1.0, MOST_SAMPLE_TIMES));
    let last_start = (!options.all).then(|| Instant::now() + time);
    let found = pages.len();
    let mut waiting = pages.into_iter();
    let mut running = FuturesUnordered::new();
    let mut judged = Vec::with_capacity(found);
    loop {
        while running.len() < AT_ONCE
            && last_start.is_none_or(|last| Instant::now() < last)
            && let Some(page) = waiting.next()
        {
            let own_texts = texts.of(&page)?;
            let boilerplate = boilerplates.get(origin(&page.url)).cloned().unwrap_or_default();
            running.push(judge(reader, page, own_texts, boilerplate, last_start.map(|last| last + GRACE)));
        }
        let Some(done) = running.next().await else { return Ok(judged) };
        judged.push(done?);
        run.context.tell(Event::Checking { source: SOURCE, done: judged.len(), found });
    }
}

async fn learn_boilerplate(pages: &[PageRows], texts: &mut Texts) -> Result<HashMap<String, Arc<Boilerplate>>> {
    let mut hosts: HashMap<String, Boilerplate> = HashMap::new();
    for page in pages.iter().take(BOILERPLATE_PAGES) {
        let host = origin(&page.url).to_owned();
        let mut boilerplate = hosts.remove(&host).unwrap_or_default();
        let own_texts = texts.of(page)?;
        let learned = compute(move || {
            boilerplate.add_page(own_texts.iter().map(String::as_str));
            boilerplate
        });
        hosts.insert(host, learned.await?);
    }
    Ok(hosts.into_iter().map(|(host, boilerplate)| (host, Arc::new(boilerplate))).collect())
}

async fn judge(
    reader: &PageReader,
    page: PageRows,
    texts: Vec<String>,
    boilerplate: Arc<Boilerplate>,
    deadline: Option<Instant>,
) -> Result<Judged> {
    let reading = reader.read(&page.url, texts.join("\n\n").into());
    let finding = match deadline {
        Some(deadline) => timeout_at(deadline, reading).await.ok(),
        None => Some(reading.await),
    };
    let finding = finding.transpose()?.unwrap_or_else(|| Finding::Nothing("the sample's time ran out".into()));
    compute(move || Judged::of(page, &texts, finding, &boilerplate)).await
}

/// Takes back the losses that may be their host's fault, and returns a warning for each such host.
async fn guard(reader: &PageReader, judged: &mut [Judged], max_removed: f64) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (host, mut pages) in verdict::by_host(judged) {
        if max_removed < 1.0 && verdict::has_only_one_loss(&pages) {
            let url = pages[0].page.url.clone();
            if !timeout_at(Instant::now() + GRACE, reader.is_up(&url)).await.unwrap_or(Ok(false))? {
                for page in pages.iter_mut().filter(|page| page.is_confirmed()) {
                    page.set_all(Standing::Unconfirmed, "it is not found, but nor is its site's front page".into());
                }
                continue;
            }
        }
        if let Some(reason) = verdict::doubt_losses(&host, &mut pages, max_removed) {
            let way_out = "If the site really dropped them, audit again with --accept-removals";
            warnings.push(format!("{reason}, so their rows count as unconfirmed\n{way_out}"));
        }
    }
    Ok(warnings)
}
