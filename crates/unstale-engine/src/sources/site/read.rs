//! Turns a reply into a document, or into the reason why it is none.

use std::time::Instant;

use unstale_core::classify::{Rejection, by_status};
use unstale_core::config::Render;
use unstale_core::plan::{Outcome, Raw};
use unstale_core::politeness::Sign;
use unstale_core::scope;
use unstale_extract::{Body, Extracted, Nature, Refusal};
use unstale_net::browser::RenderError;
use unstale_net::fetch::{Response, is_out_of_files};
use url::Url;

use super::request::out_of_files;
use super::{Visit, origin};
use crate::Result;
use crate::compute::compute;

/// Challenges and login forms are small, so a larger error page is not worth parsing.
const LARGEST_ERROR_PAGE: usize = 512 << 10;

pub struct Reading {
    pub extracted: Extracted,
    pub raw: Raw,
    pub rendered: bool,
    /// Why the rendered text may be an error state.
    pub doubt: Option<String>,
}

/// Returns whether the page is a bot challenge, a login form or an error page, which a site may serve at any URL.
pub fn stands_in(reading: &Reading) -> bool {
    matches!(reading.extracted.nature, Nature::Challenge(_) | Nature::Login | Nature::Error | Nature::NotFound)
}

impl Visit {
    /// Returns what the reply's status says of a listing or a download, or `None` if its body is what was asked for.
    pub(super) async fn refusal(&self, url: &Url, reply: &Response) -> Result<Option<Outcome>> {
        let challenge = self.challenge(url, reply).await?;
        Ok(by_status(reply.status, challenge, self.login_advice(url)).map(Outcome::from))
    }

    /// Returns the vendor of the bot challenge that the headers, or the body of a refusal, show this reply to be.
    pub(super) async fn challenge(&self, url: &Url, reply: &Response) -> Result<Option<&'static str>> {
        if reply.challenge.is_none()
            && matches!(reply.status, 202 | 400..=403 | 405..)
            && (1..LARGEST_ERROR_PAGE).contains(&reply.body.len())
            && let Ok(reading) = self.parse_plain(url, reply).await?
            && let Nature::Challenge(vendor) = reading.extracted.nature
        {
            return Ok(Some(vendor));
        }
        Ok(reply.challenge)
    }

    /// Extracts the body, or what a browser makes of it where the body lacks its content.
    pub(super) async fn read(&self, url: &Url, reply: Response) -> Result<std::result::Result<Reading, Rejection>> {
        let plain = match self
            .parse(url, Raw { bytes: reply.body, content_type: reply.content_type, links: String::new() })
            .await?
        {
            Ok(plain) => plain,
            refused => return Ok(refused),
        };
        let is_html = plain.raw.content_type.as_deref().is_some_and(|kind| kind.contains("html"));
        let navigation = plain.extracted.navigation;
        let wanted = match (self.run.source.web.render, plain.extracted.nature) {
            // A search page has nothing to show until someone searches.
            (Render::Auto, _) if navigation.is_some_and(|it| self.run.reason_to_leave_out(url, it).is_some()) => false,
            (Render::Never, _) | (_, Nature::Challenge(_)) => false,
            (_, Nature::NeedsScript) => plain.extracted.refresh.is_none(),
            (render, _) => render == Render::Always && is_html,
        };
        if !wanted {
            return Ok(Ok(plain));
        }
        let (context, scope) = (&self.run.context, self.scope());
        let throttle = self.web.throttles.get(origin(url).to_owned());
        let Ok(permit) = throttle.enter(context, &self.rate_limit(url)).await? else {
            return Ok(Err(Rejection::Unavailable(
                "the host answered HTTP 429 or 503, and asked for a long pause".into(),
            )));
        };
        self.run.count(|counts| counts.requests += 1);
        let headers = if scope.takes_credentials(url) { &self.headers[..] } else { &[] };
        let cookies = self.cookies.as_ref().filter(|_| scope.is_home(url));
        tracing::debug!(url = self.loggable(url), "rendering in the browser");
        let began = Instant::now();
        let rendered = match self
            .web
            .browser
            .render(
                &context.config.secrets.reveal(url, &self.run.source.location),
                headers,
                cookies,
                self.may_be_private(url),
            )
            .await
        {
            Ok(rendered) => rendered,
            Err(_) if is_out_of_files() => return Err(out_of_files()),
            Err(RenderError::NoBrowser(cause)) => {
                return Ok(Err(Rejection::Unavailable(format!("it needs JavaScript, and {cause}"))));
            }
            Err(RenderError::Failed(cause)) => return Ok(Err(Rejection::Unavailable(cause))),
        };
        // A rendering makes many requests of its own, so all of its time counts toward the host's rate.
        permit.report(Sign::Took(began.elapsed()));
        if !scope::are_twins(url, &rendered.url) {
            return Ok(Err(Rejection::Unusable(format!(
                "its script leads to another host, {}",
                origin(&rendered.url)
            ))));
        }
        let raw = Raw {
            bytes: rendered.html.into_bytes(),
            content_type: Some("text/html; charset=utf-8".into()),
            links: String::new(),
        };
        let ended = context.config.secrets.conceal(&rendered.url);
        Ok(self.parse(&ended, raw).await?.map(|mut reading| {
            if !(self.run.source.web.obey_robots && reading.extracted.directives.nofollow) {
                for route in reading.extracted.routes.iter().filter(|route| scope::are_twins(route, url)) {
                    reading.raw.links.extend([route.as_str(), "\n"]);
                }
            }
            // The rendered document has lost its comments and scripts, which hold the marks of some generators.
            reading.extracted.navigation = reading.extracted.navigation.or(navigation);
            Reading { rendered: true, doubt: rendered.failed_data, ..reading }
        }))
    }

    /// Extracts a copy of the body, with no browser.
    pub(super) async fn parse_plain(
        &self,
        url: &Url,
        reply: &Response,
    ) -> Result<std::result::Result<Reading, Rejection>> {
        self.parse(url, Raw { bytes: reply.body.clone(), content_type: reply.content_type.clone(), ..Raw::default() })
            .await
    }

    async fn parse(&self, url: &Url, mut raw: Raw) -> Result<std::result::Result<Reading, Rejection>> {
        let (url, run) = (url.clone(), self.run.clone());
        let read = compute(move || {
            raw.bytes = run.context.config.secrets.scrub(raw.bytes);
            let body = Body { bytes: &raw.bytes, content_type: raw.content_type.as_deref(), url: &url };
            let extracted = unstale_extract::extract(body, &run.recipe)?;
            let is_followed = |link: &&Url| {
                let is_followed = !run.source.web.obey_robots
                    || !(extracted.directives.nofollow || extracted.nofollow_links.contains(*link));
                if !is_followed {
                    tracing::debug!(
                        url = run.context.config.secrets.hide(scope::normal(Url::clone(link)).as_str()),
                        reason = "it is marked nofollow",
                        "left out"
                    );
                }
                is_followed
            };
            let links =
                extracted.links.iter().filter(is_followed).chain(&extracted.canonical).chain(&extracted.refresh);
            for link in links.filter(|link| origin(link) == origin(&url) || scope::are_twins(link, &url)) {
                raw.links.extend([link.as_str(), "\n"]);
            }
            Ok(Reading { extracted, raw, rendered: false, doubt: None })
        });
        Ok(read.await?.map_err(|refusal: Refusal| match refusal {
            Refusal::Unsupported(_) => Rejection::Unsupported(refusal.to_string()),
            _ => Rejection::Unusable(refusal.to_string()),
        }))
    }

    pub(super) fn login_advice(&self, url: &Url) -> &'static str {
        match &self.cookies {
            Some(cookies) if cookies.expired(url) => {
                "the session in `cookies` has expired: log in and export them again"
            }
            Some(_) => "the session in `cookies` seems to have expired: log in and export them again",
            None if self.headers.is_empty() => "if it needs a login, set `cookies` or `headers`",
            None => "the credentials in `headers` may have expired",
        }
    }
}
