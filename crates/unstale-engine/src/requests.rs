//! What hooks and clients ask for: checks, which are stored before they are promised, and records that they push.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use unstale_core::config::{Location, Source, web_url};
use unstale_store::Request;
use url::Url;

use crate::records::{self, Edit, Edits, Normaliser, Object};
use crate::run::Run;
use crate::web::{self, Spot, Urgency};
use crate::{Engine, Error, Options, Report, Result, SourceReport, lease, now, stream, sync};

pub const MOST_URLS: usize = 1000;
const PUSHED_AT_ONCE: usize = 1000;
const NAMED: usize = 20;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Pushed {
    pub added: usize,
    pub changed: usize,
    pub unchanged: usize,
    /// Older than the stored records, which were kept.
    pub late: usize,
    pub failed: usize,
    /// The first few lines that failed, or that hold a value in doubt.
    pub problems: Vec<String>,
}

impl Engine {
    /// Stores a request to check these URLs, or with none the whole source. A URL outside its scope refuses them all.
    pub async fn request_check(&self, source: Option<&str>, urls: Option<&[String]>) -> Result<()> {
        let sources =
            source.map_or(Ok(self.config.sources.iter().collect()), |name| self.source(name).map(|one| vec![one]))?;
        let mut wanted: BTreeMap<&str, Option<Vec<String>>> = BTreeMap::new();
        match urls {
            None if source.is_none() => return Err(Error::Usage("give `urls` or `source`".into())),
            None => wanted.extend(sources.iter().map(|source| (&*source.name, None))),
            Some(urls) if urls.len() > MOST_URLS => {
                return Err(Error::Usage(format!(
                    "that is over the limit of {MOST_URLS} URLs; ask for the whole source"
                )));
            }
            Some(urls) => {
                let mut outside = vec![true; urls.len()];
                for source in sources {
                    let (ours, is_whole) = self.pages_among(source, urls).await?;
                    outside.iter_mut().zip(&ours).for_each(|(outside, page)| *outside &= page.is_none());
                    let ours: Vec<String> = ours.into_iter().flatten().collect();
                    wanted.extend((!ours.is_empty()).then(|| (&*source.name, (!is_whole).then_some(ours))));
                }
                if let Some((url, _)) = urls.iter().zip(outside).find(|(_, outside)| *outside) {
                    let (url, whose) = (url.chars().take(200).collect::<String>(), source.unwrap_or("every source"));
                    return Err(Error::Usage(format!("{url} is outside the scope of {whose}, so nothing is checked")));
                }
            }
        }
        for (source, urls) in wanted {
            self.store.request(source, urls).await?;
        }
        self.requested.notify_one();
        Ok(())
    }

    /// Each URL as the source's page, if it is one; and whether the source can only be read whole.
    async fn pages_among(&self, source: &Source, urls: &[String]) -> Result<(Vec<Option<String>>, bool)> {
        if !source.is_on_the_web() || records::is_delivered(self, source).await? {
            let pages = self.store.pages_at(&source.name, urls.to_vec()).await?;
            return Ok((pages.into_iter().map(|page| (page.id != 0).then_some(page.url)).collect(), true));
        }
        let parsed: Vec<Option<Url>> =
            urls.iter().map(|url| web_url(url).ok().filter(|url| url.authority().find('@').is_none())).collect();
        let mut covered =
            web::covered(self, source, &parsed.iter().flatten().cloned().collect::<Vec<_>>()).await?.into_iter();
        Ok((parsed.iter().map(|url| url.as_ref().and_then(|_| covered.next()?)).collect(), false))
    }

    /// Carries out the source's stored requests, unless another process is at it.
    pub(crate) async fn answer_requests(&self, source: &Source) -> Result<Option<SourceReport>> {
        let Some(_turn) = self.try_lease(&format!("requests {}", source.name)).await? else { return Ok(None) };
        let requests = self.store.requests(&source.name, MOST_URLS).await?;
        let options = Options::default();
        let report = match requests.first() {
            None => return Ok(None),
            _ if self.has_dropped(&source.name) => return Ok(None),
            // A stream is followed already.
            _ if matches!(source.location, Location::Stream { .. }) => None,
            Some(Request { url: None, .. }) => {
                let held = self.lease(&lease::of_source(&source.name)).await?;
                Some(sync::full_pass(&Run::start(self, source, &options, Some(held.fence()), None).await?).await?)
            }
            Some(_) => {
                let run = Run::start(self, source, &options, None, None).await?;
                check(&run, &requests).await?;
                Some(run.finish().await?)
            }
        };
        self.store.fulfil(&source.name, requests).await?;
        Ok(report)
    }

    /// Releases the source's held removals. They are first looked at again, so a page that has recovered stays.
    pub async fn accept_removals(&self, name: &str) -> Result<Report> {
        let (source, options) = (self.source(name)?, Options { accept_removals: true, ..Options::default() });
        let done = if matches!(source.location, Location::Stream { .. }) {
            stream::catch_up(self, source, &options).await?
        } else {
            let held = self.lease(&lease::of_source(name)).await?;
            let run = Run::start(self, source, &options, Some(held.fence()), None).await?;
            if source.is_on_the_web() && !records::is_delivered(self, source).await? {
                let urls = run.suspects().await?.into_iter().map(|suspect| suspect.url).collect();
                let mut spot = Spot::begin(&run, Urgency::Asked).await?;
                spot.check(self.store.pages_at(name, urls).await?).await?;
                spot.conclude().await?;
                run.finish().await?
            } else {
                sync::full_pass(&run).await?
            }
        };
        let mut report = Report::default();
        report.include(done);
        Ok(report)
    }

    /// Stores records, one JSON object a line. A line that cannot be read is named, and the rest goes in.
    pub async fn push_records(&self, name: &str, lines: &[u8]) -> Result<Pushed> {
        let source = self.source(name)?;
        if source.location != Location::Pushed && !records::is_delivered(self, source).await? {
            return Err(Error::Usage(format!(
                "source `{name}` is not one of records; declare one with only `name` and mode = \"append\""
            )));
        }
        let (normaliser, began, mut pushed, mut staged) = (Normaliser::new(source), now(), Pushed::default(), 0);
        let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines).split(|byte| *byte == b'\n');
        let lines: Vec<(usize, &[u8])> = (1..).zip(lines).filter(|(_, line)| !line.trim_ascii().is_empty()).collect();
        for stretch in lines.chunks(PUSHED_AT_ONCE) {
            let (mut numbers, mut edits, mut failed) = (Vec::new(), Vec::new(), Vec::new());
            for (number, line) in stretch {
                match pushed_record(source, &normaliser, line) {
                    Ok(object) => {
                        numbers.push(*number);
                        edits.push(Edit::Upsert(object));
                    }
                    Err(cause) => failed.push((*number, cause)),
                }
            }
            let applied = self.edit_records(source, &normaliser, Edits { edits, ..Edits::default() }).await?;
            failed.extend(applied.rejected.into_iter().map(|(index, cause)| (numbers[index], cause)));
            pushed.failed += failed.len();
            let doubts = applied
                .doubts
                .into_iter()
                .map(|(index, it)| (numbers[index], format!("{}: {}", it.column, it.message)));
            let told = failed.into_iter().chain(doubts).take(NAMED.saturating_sub(pushed.problems.len()));
            pushed.problems.extend(told.map(|(number, cause)| format!("line {number}: {cause}")));
            pushed.added += applied.committed.added;
            pushed.changed += applied.committed.changed;
            pushed.unchanged += applied.unchanged;
            pushed.late += applied.late;
            staged += applied.staged;
        }
        if staged > 0 {
            let decided = self.decide_records(source, began, false).await?;
            pushed.changed += decided.counts.changed;
            pushed.problems.extend(decided.problems);
        }
        Ok(pushed)
    }
}

fn pushed_record(source: &Source, normaliser: &Normaliser, line: &[u8]) -> std::result::Result<Object, String> {
    let object: Object = serde_json::from_slice(line).map_err(|_| "it is not a JSON object; send one record a line")?;
    let url = normaliser.names_of(&object).0.and_then(|url| Url::parse(&url).ok());
    // On a folder, the globs are about its files.
    let refusal = url.filter(|_| source.location == Location::Pushed).and_then(|url| source.rules.refusal(url.path()));
    refusal.map_or(Ok(object), Err)
}

/// Checks the pages that these requests name.
pub async fn check(run: &Arc<Run>, requests: &[Request]) -> Result<()> {
    let urls: Vec<String> = requests.iter().filter_map(|request| request.url.clone()).collect();
    if urls.is_empty() {
        return Ok(());
    }
    let mut spot = Spot::begin(run, Urgency::Asked).await?;
    spot.check(run.engine.store.pages_at(&run.source.name, urls).await?).await?;
    spot.conclude().await
}
