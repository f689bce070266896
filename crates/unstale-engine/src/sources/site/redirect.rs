//! Follows a URL's redirects hop by hop, so that robots.txt and the source's scope hold for each.

use unstale_core::classify::unfollowed_redirect;
use unstale_core::plan::Outcome;
use unstale_core::scope;
use unstale_net::fetch::Response;
use url::Url;

use super::Visit;
use super::request::{Failure, FetchOptions, Validators};
use crate::Result;

/// The crawlers of search engines follow about this many redirects.
pub const MAX_HOPS: usize = 10;

/// The response that a request ended in, after any redirects.
pub struct FinalResponse {
    pub url: Url,
    pub reply: Response,
    pub hops: usize,
    /// True if every redirect was a 301 or 308.
    pub permanent: bool,
    /// The reply is to a conditional request.
    pub conditional: bool,
}

/// Says how following a URL's redirects ended.
pub enum Followed {
    Arrived(Box<FinalResponse>),
    /// A redirect led to this URL, where the caller asked to stop.
    Stopped(Url),
    /// There is no reply to read, for the reason that the outcome gives.
    Ended(Outcome),
}

impl Visit {
    /// Requests `from`, and follows redirects until one leads to a URL that `stop_at` accepts. `validators` are sent
    /// only to the URL that they are paired with.
    pub(super) async fn follow(
        &self,
        from: &Url,
        validators: Option<(&str, Validators<'_>)>,
        stop_at: impl Fn(&Url) -> bool,
    ) -> Result<Followed> {
        self.follow_with(from, validators, stop_at, &FetchOptions::default()).await
    }

    /// As [`Self::follow`], with options. A redirect that sets a cookie and then leads back to `from` is followed to
    /// its end, whatever `stop_at` says.
    pub(super) async fn follow_with(
        &self,
        from: &Url,
        validators: Option<(&str, Validators<'_>)>,
        stop_at: impl Fn(&Url) -> bool,
        options: &FetchOptions<'_>,
    ) -> Result<Followed> {
        let mut first_stop = None;
        let stops = |target: &Url, may_lead_back: bool| {
            let is_stop = stop_at(target);
            if is_stop {
                first_stop.get_or_insert_with(|| target.clone());
            }
            is_stop && !may_lead_back
        };
        let followed = self.hop(from, validators, stops, options).await?;
        let came_back =
            matches!(&followed, Followed::Arrived(response) if self.scope().spelling(response.url.clone()) == *from);
        Ok(match first_stop {
            Some(target) if !came_back => Followed::Stopped(target),
            _ => followed,
        })
    }

    async fn hop(
        &self,
        from: &Url,
        validators: Option<(&str, Validators<'_>)>,
        mut stops: impl FnMut(&Url, bool) -> bool,
        options: &FetchOptions<'_>,
    ) -> Result<Followed> {
        let mut url = from.clone();
        let mut permanent = true;
        let mut got_cookie = false;
        for hops in 0..=MAX_HOPS {
            match self.disallowed(&url).await? {
                // A download is no crawl. Sites bar their APIs and exports to keep them out of search engines, while
                // they offer them to programs.
                Some(Outcome::Missing(_)) if options.download.is_some() => {}
                Some(Outcome::Missing(absence)) if hops > 0 => {
                    return Ok(unfollowed(permanent, format!("it redirects to {url}, and {}", absence.reason)));
                }
                Some(outcome) => return Ok(Followed::Ended(outcome)),
                None => {}
            }
            let sent = validators.filter(|(of, _)| *of == url.as_str()).map(|(_, sent)| sent).unwrap_or_default();
            let reply = match self.request_with(&url, sent, options).await? {
                Ok(reply) => reply,
                Err(Failure::Unavailable(cause)) => return Ok(Followed::Ended(Outcome::Unavailable(cause))),
                Err(Failure::Refused(cause)) => return Ok(Followed::Ended(Outcome::Unusable(cause))),
            };
            let location = reply.location.as_deref().filter(|_| matches!(reply.status, 301..=303 | 307 | 308));
            let Some(mut target) = location.and_then(|location| url.join(location).ok()) else {
                return Ok(Followed::Arrived(Box::new(FinalResponse {
                    url,
                    reply,
                    hops,
                    permanent,
                    conditional: sent.any(),
                })));
            };
            // As in a browser, the route of a page goes with it through a redirect.
            target.set_fragment(scope::route(from).as_deref());
            let _ = (target.set_username(""), target.set_password(None));
            let target = self.run.context.config.secrets.conceal(&target).into_owned();
            permanent &= matches!(reply.status, 301 | 308);
            got_cookie |= reply.sets_cookie;
            let may_follow = self.scope().may_follow(&url, &target) || (options.any_host && scope::is_web(&target));
            if !may_follow || target.as_str().len() > scope::MAX_URL {
                let shown: String = target[..url::Position::AfterPath].chars().take(200).collect();
                let login =
                    if permanent || !self.run.source.web.has_credentials() { "" } else { ", or renew the login" };
                return Ok(unfollowed(
                    permanent,
                    format!("it redirects to another host, {shown}; add that as a source{login}"),
                ));
            }
            let names_way_back = target.query_pairs().any(|(_, value)| value.contains(from.path()));
            if stops(&target, !permanent && (got_cookie || names_way_back)) {
                return Ok(Followed::Stopped(target));
            }
            url = target;
        }
        Ok(Followed::Ended(Outcome::Unusable(format!("it redirects in a loop, or past the limit of {MAX_HOPS} times"))))
    }
}

fn unfollowed(permanent: bool, reason: String) -> Followed {
    Followed::Ended(unfollowed_redirect(permanent, reason).into())
}
