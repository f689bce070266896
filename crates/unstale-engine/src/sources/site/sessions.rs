//! Learns which parameters of a site's links are session ids, so that each page is known by one URL.
//!
//! A parameter's name plays no part. It is a session id if its values are all new each time that a page is loaded, and
//! if the pages that the links lead to show the same text with either value and with none.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use unstale_core::alias::{self, SessionParameters};
use unstale_core::config::{Location, Source};
use url::Url;

use super::Visit;
use super::crawl_scope::{CrawlScope, Shape};
use crate::lock::locked;
use crate::notes::{self, SessionIds};
use crate::{Context, Result};

/// Each parameter costs a run one request to test, so a site with endless names has only this many tested.
const MAX_TESTED: usize = 16;
/// A parameter is confirmed as a session id on this many linked pages, or on fewer if the page has no more.
const SAMPLE: usize = 2;

/// Returns what earlier runs have learned of the site.
pub(super) async fn stored(context: &Context, source: &Source, site: &Url) -> Result<SessionParameters> {
    let learned = notes::session_ids(&source.name).read(&context.store).await?;
    Ok(learned.filter(|learned| learned.site == *site).map(|learned| learned.parameters).unwrap_or_default())
}

/// Says why the source does not use this URL, if it carries a session id.
pub async fn session_id(context: &Context, source: &Source, url: &Url) -> Result<Option<String>> {
    let (scope, _) = CrawlScope::of(context, source).await?;
    Ok(scope.sessions.carried_by(url).map(|name| reason(name, &scope.spelling(url.clone()))))
}

pub(super) fn reason(name: &str, page: &Url) -> String {
    format!("its `{name}` is a session id, so the page is known as {page}")
}

impl Visit {
    /// Tests each parameter of these links that may be a session id, once a run. The links were just read from `page`.
    pub(super) async fn learn_session_ids(&self, page: &Url, links: &str) -> Result<()> {
        let links = self.links_with_tokens(links);
        let names: BTreeSet<&str> = links.iter().flat_map(alias::tokens).map(|(name, _)| name).collect();
        for name in names {
            let tested = {
                let mut tested = locked(&self.tested_parameters.0);
                if tested.len() >= MAX_TESTED && !tested.contains_key(name) {
                    continue;
                }
                tested.entry(name.to_owned()).or_default().clone()
            };
            tested.get_or_try_init(|| self.test_parameters(page, &links)).await?;
        }
        Ok(())
    }

    /// Returns the links to pages of the source that carry a token which is not known to be a session id.
    fn links_with_tokens(&self, links: &str) -> Vec<Url> {
        let scope = self.scope();
        let secrets = &self.run.context.config.secrets;
        let urls = links.lines().filter(|link| link.contains('=')).filter_map(|link| Url::parse(link).ok());
        urls.map(|url| scope.spelling(secrets.conceal(&url).into_owned()))
            .filter(|url| alias::tokens(url).next().is_some())
            .filter(|url| scope.refusal(url).is_none() && unstale_extract::is_worth_following(url))
            .collect()
    }

    async fn test_parameters(&self, page: &Url, links: &[Url]) -> Result<()> {
        let Some(again) = self.look_at(page).await? else { return Ok(()) };
        let links_again = self.links_with_tokens(&again.links);
        let changing = SessionParameters::changing_between(links, &links_again);
        // A parameter that changes may instead be the id of an item that is picked at random, so each is tested.
        let mut guesses = changing.each();
        if guesses.len() > 1 {
            guesses.insert(0, changing);
        }
        for guess in guesses {
            if self.makes_no_difference(&guess, links, &links_again).await? {
                tracing::debug!(source = self.run.source.name, parameters = ?guess, "found session ids");
                return self.remember(guess).await;
            }
        }
        Ok(())
    }

    async fn makes_no_difference(&self, guess: &SessionParameters, links: &[Url], links_again: &[Url]) -> Result<bool> {
        let carries = |link: &&Url| guess.carried_by(link).is_some();
        let mut again: HashMap<Url, &Url> =
            links_again.iter().filter(carries).map(|link| (guess.strip(link.clone()), link)).collect();
        let mut pairs = Vec::new();
        for link in links.iter().filter(carries) {
            let bare = guess.strip(link.clone());
            pairs.extend(again.remove(&bare).map(|other| (bare, link, other)));
        }
        let mut agreed = 0;
        // A link may be dead or need a login, which tells nothing, so a few more are tried than are needed.
        for (bare, first, second) in pairs.into_iter().take(4 * SAMPLE) {
            let Some(text) = self.look_at(first).await?.and_then(|seen| seen.text) else { continue };
            for url in [second, &bare] {
                if self.look_at(url).await?.and_then(|seen| seen.text) != Some(text) {
                    return Ok(false);
                }
            }
            agreed += 1;
            if agreed == SAMPLE {
                break;
            }
        }
        Ok(agreed > 0)
    }

    async fn remember(&self, found: SessionParameters) -> Result<()> {
        let (Location::Site(site), Shape::Site) = (&self.run.source.location, self.scope().shape) else {
            return Ok(());
        };
        let parameters = {
            let mut scope = self.scope.write().unwrap_or_else(|poisoned| poisoned.into_inner());
            let mut parameters = scope.sessions.clone();
            parameters.extend(found);
            *scope = Arc::new(CrawlScope::clone(&scope).with_sessions(parameters.clone()));
            parameters
        };
        self.run
            .save(&notes::session_ids(&self.run.source.name), Some(&SessionIds { site: site.clone(), parameters }))
            .await?;
        Ok(())
    }
}
