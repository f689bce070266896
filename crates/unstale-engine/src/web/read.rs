//! Turns a reply into a document, or into the reason why it is none.

use unstale_core::config::Render;
use unstale_core::plan::{Outcome, Raw};
use unstale_core::scope;
use unstale_extract::{Body, Extracted, Nature};
use unstale_net::browser::RenderError;
use unstale_net::fetch::Response;
use url::Url;

use super::{Visit, origin};
use crate::Result;
use crate::run::compute;

/// Challenges and login forms are small, so a larger error page is not worth parsing.
const LARGEST_ERROR_PAGE: usize = 512 << 10;

pub struct Reading {
    pub extracted: Extracted,
    pub raw: Raw,
    pub rendered: bool,
    /// Why the rendered text may be an error state.
    pub doubt: Option<String>,
}

pub fn challenged(vendor: &str) -> String {
    let whose = if vendor == "unknown" { String::new() } else { format!(" ({vendor})") };
    format!(
        "a bot challenge{whose} is served in its place; ask the site to let unstale in, or set `headers` or a `proxy`"
    )
}

/// Whether it is something that sites serve in the place of any page.
pub fn stands_in(reading: &Reading) -> bool {
    matches!(reading.extracted.nature, Nature::Challenge(_) | Nature::Login | Nature::Error | Nature::NotFound)
}

impl Visit {
    /// What a reply that is not a plain success says of the page.
    pub(super) async fn refusal(&self, url: &Url, reply: &Response) -> Result<Option<Outcome>> {
        let status = reply.status;
        let mut challenge = reply.challenge;
        if challenge.is_none()
            && matches!(status, 202 | 400..=403 | 405..)
            && (1..LARGEST_ERROR_PAGE).contains(&reply.body.len())
            && let Ok(reading) = self.parse_plain(url, reply).await?
            && let Nature::Challenge(vendor) = reading.extracted.nature
        {
            challenge = Some(vendor);
        }
        Ok(Some(match (challenge, status) {
            (Some(vendor), _) => Outcome::Unavailable(challenged(vendor)),
            (_, 200 | 203) if reply.noindex && self.run.source.obey_robots => return Ok(Some(not_to_be_indexed())),
            (_, 200 | 203) => return Ok(None),
            (_, 404 | 410) => Outcome::missing(format!("HTTP {status}")),
            (_, 401 | 403 | 407) => Outcome::Unusable(format!("HTTP {status}; {}", self.login_advice(url))),
            (_, 429) => Outcome::Unavailable(
                "HTTP 429: the host wants fewer requests; lower `requests_per_second` in [fetch]".into(),
            ),
            (_, 408 | 425 | 500..) => Outcome::Unavailable(format!("HTTP {status}")),
            _ => Outcome::Unusable(format!("HTTP {status}")),
        }))
    }

    /// Extracts the body, or what a browser makes of it where the body lacks its content.
    pub(super) async fn read(&self, url: &Url, reply: Response) -> Result<std::result::Result<Reading, Outcome>> {
        let plain = match self
            .parse(url, Raw { bytes: reply.body, content_type: reply.content_type, links: String::new() })
            .await?
        {
            Ok(plain) => plain,
            refused => return Ok(refused),
        };
        let is_html = plain.raw.content_type.as_deref().is_some_and(|kind| kind.contains("html"));
        let wanted = match (self.run.source.render, plain.extracted.nature) {
            (Render::Never, _) | (_, Nature::Challenge(_)) => false,
            (_, Nature::NeedsScript) => plain.extracted.refresh.is_none(),
            (render, _) => render == Render::Always && is_html,
        };
        if !wanted {
            return Ok(Ok(plain));
        }
        let (engine, reach) = (&self.run.engine, self.reach());
        let gate = engine.web.gates.get(origin(url).to_owned());
        let Ok(_open) = gate.enter(&engine.store, &self.manners(url)).await? else {
            return Ok(Err(Outcome::Unavailable("the host answered HTTP 429, and asked for a long pause".into())));
        };
        self.run.count(|counts| counts.requests += 1);
        let headers = if reach.takes_credentials(url) { &self.headers[..] } else { &[] };
        let cookies = self.cookies.as_ref().filter(|_| reach.is_home(url));
        let rendered = match engine
            .web
            .browser
            .render(&engine.config.secrets.reveal(url), headers, cookies, self.may_be_private(url))
            .await
        {
            Ok(rendered) => rendered,
            Err(RenderError::NoBrowser(cause)) => {
                return Ok(Err(Outcome::Unavailable(format!("it needs JavaScript, and {cause}"))));
            }
            Err(RenderError::Failed(cause)) => return Ok(Err(Outcome::Unavailable(cause))),
        };
        if !scope::are_twins(url, &rendered.url) {
            return Ok(Err(Outcome::Unusable(format!("its script leads to another host, {}", origin(&rendered.url)))));
        }
        let raw = Raw {
            bytes: rendered.html.into_bytes(),
            content_type: Some("text/html; charset=utf-8".into()),
            links: String::new(),
        };
        let ended = engine.config.secrets.conceal(&rendered.url);
        Ok(self.parse(&ended, raw).await?.map(|reading| Reading {
            rendered: true,
            doubt: rendered.failed_data,
            ..reading
        }))
    }

    /// Extracts a copy of the body, with no browser.
    pub(super) async fn parse_plain(
        &self,
        url: &Url,
        reply: &Response,
    ) -> Result<std::result::Result<Reading, Outcome>> {
        self.parse(url, Raw { bytes: reply.body.clone(), content_type: reply.content_type.clone(), ..Raw::default() })
            .await
    }

    async fn parse(&self, url: &Url, mut raw: Raw) -> Result<std::result::Result<Reading, Outcome>> {
        let (url, run) = (url.clone(), self.run.clone());
        let read = compute(move || {
            raw.bytes = run.engine.config.secrets.scrub(raw.bytes);
            let body = Body { bytes: &raw.bytes, content_type: raw.content_type.as_deref(), url: &url };
            let extracted = unstale_extract::extract(body, &run.recipe).map_err(|it| it.to_string())?;
            let followed = !(extracted.nofollow && run.source.obey_robots);
            let links =
                extracted.links.iter().filter(|_| followed).chain(&extracted.canonical).chain(&extracted.refresh);
            for link in links.filter(|link| origin(link) == origin(&url) || scope::are_twins(link, &url)) {
                raw.links.extend([link.as_str(), "\n"]);
            }
            Ok(Reading { extracted, raw, rendered: false, doubt: None })
        });
        Ok(read.await?.map_err(Outcome::Unusable))
    }

    /// What a page that is not content says of the page that was asked for.
    pub(super) fn impostor(&self, url: &Url, reading: &Reading) -> Option<Outcome> {
        let Reading { extracted, rendered, doubt, .. } = reading;
        Some(match (extracted.nature, doubt, &extracted.refresh) {
            (Nature::Challenge(vendor), ..) => Outcome::Unavailable(challenged(vendor)),
            (Nature::Login, ..) => {
                Outcome::Unusable(format!("a login form is served in its place; {}", self.login_advice(url)))
            }
            (Nature::Error, ..) => Outcome::Unavailable("an error page is served in its place".into()),
            (nature, Some(doubt), _) if nature != Nature::Content => Outcome::Unavailable(doubt.clone()),
            (Nature::NotFound, ..) => Outcome::missing("the site says that the page is not found (a soft 404)"),
            (.., Some(target)) => Outcome::missing(format!("it forwards to {target}")),
            (Nature::NeedsScript, ..) if !rendered => {
                Outcome::Unusable("it needs JavaScript; set render = \"auto\"".into())
            }
            (Nature::Blank | Nature::NeedsScript, ..) => {
                Outcome::Unusable("it has no text; if it should have, set `select` or render = \"always\"".into())
            }
            (Nature::Content, ..) if extracted.noindex && self.run.source.obey_robots => not_to_be_indexed(),
            (Nature::Content, ..) => return None,
        })
    }

    fn login_advice(&self, url: &Url) -> &'static str {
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

fn not_to_be_indexed() -> Outcome {
    Outcome::missing("it is marked noindex for robots; for a site of your own, set robots = \"ignore\"")
}
