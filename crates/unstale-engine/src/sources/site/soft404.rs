//! Learns how a site says "no such page", by asking for one that cannot exist.

use unstale_core::classify::Absent;
use unstale_core::guard::Gist;
use unstale_core::scope::without_query;
use unstale_extract::Nature;
use url::Url;

use super::Visit;
use super::read::Reading;
use super::redirect::Followed;
use super::request::{Attempt, FetchOptions, Validators};
use crate::Result;

impl Visit {
    /// Returns how the site answers for a page that does not exist. The answer is fetched on first use, once a run for
    /// each folder.
    pub(super) async fn absent(&self, url: &Url) -> Result<Absent> {
        let section = url.path().match_indices('/').nth(1).map_or("/", |(slash, _)| &url.path()[..=slash]);
        let Some(folder) = self.scope().folder_of(url).or_else(|| url.join(section).ok()) else {
            return Ok(Absent::Plainly);
        };
        self.absent.get(folder.to_string()).get_or_try_init(|| self.probe(&folder)).await.cloned()
    }

    async fn probe(&self, folder: &Url) -> Result<Absent> {
        let Ok(url) = folder.join(&format!("unstale-no-such-page-{:016x}", fastrand::u64(..))) else {
            return Ok(Absent::Plainly);
        };
        let Followed::Arrived(response) = self.follow(&url, None, |_| false).await? else { return Ok(Absent::Plainly) };
        if response.hops > 0 && !response.url.path().contains("unstale-no-such-page") {
            return Ok(Absent::RedirectsTo(without_query(&response.url)));
        }
        Ok(match response.reply.status {
            403 => Absent::Forbidden,
            200 => match self.read(&response.url, response.reply).await? {
                Ok(Reading { extracted, .. }) if extracted.nature == Nature::Content => Absent::Page {
                    words: Gist::of(&extracted.document, url.as_str()).words,
                    canonical: extracted.canonical,
                },
                _ => Absent::Plainly,
            },
            _ => Absent::Plainly,
        })
    }

    /// Whether a 403 is how this host says 404, as object stores do, rather than a ban or a lost login.
    pub(super) async fn forbids_the_absent(&self, url: &Url) -> Result<bool> {
        if self.run.source.web.has_credentials() || self.absent(url).await? != Absent::Forbidden {
            return Ok(false);
        }
        let known = self.known_page(url).await?;
        let attempt = self.attempt(&known, Validators::default(), &FetchOptions::default(), false).await?;
        Ok(matches!(attempt, Attempt::Answered(reply) if reply.status == 200))
    }
}
