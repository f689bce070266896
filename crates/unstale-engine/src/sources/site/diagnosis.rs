//! Says why a source has few pages, or lacks one, and what to set.

use unstale_core::config::Source;
use unstale_extract::is_worth_following;
use url::Url;

use super::Visit;
use super::crawl_scope::{CrawlScope, Shape};
use crate::ingest::file_type;
use crate::{Advice, Context, ProblemKind, Result};

/// Reports why a crawl indexed no page, or only one. `refused` is a link or a listed page that the source does not
/// cover, with the reason.
pub async fn few_pages(visit: &Visit, refused: Option<(Url, String)>) -> Result<()> {
    let (run, scope) = (&visit.run, visit.scope());
    let (store, counts) = (&run.context.store, run.counts());
    let pages = store.live_pages(&run.source.name).await? + if run.is_dry() { counts.added } else { 0 };
    let Some(start) = scope.start.as_ref().filter(|_| scope.shape != Shape::Named && pages <= 1) else { return Ok(()) };
    let refused = refused.map(|(url, reason)| format!("it leads to {url}, but {reason}"));
    if pages == 0 {
        let own = store.page(&run.source.name, start.as_str()).await?.and_then(|page| page.error);
        let cause = own.filter(|_| !scope.is_doorway(start)).or(refused).unwrap_or_else(|| match counts.checked {
            0 => "it lists no page".into(),
            _ => "none of the pages that it leads to could be indexed".into(),
        });
        run.problem(ProblemKind::SourceUnreadable, format!("nothing was indexed from {start}: {cause}"));
    } else if counts.added > 0 && scope.shape == Shape::Site {
        let cause = refused.filter(|_| counts.checked == 1).unwrap_or_else(|| match counts.checked {
            1 => {
                "it has no link to follow, and no sitemap was found; if scripts make its links, set render = \"always\""
                    .into()
            }
            _ => "the pages that it leads to were skipped or failed".into(),
        });
        run.note(format!("only one page was found from {start}: {cause}\nIf one is all you want, set crawl = false"));
    }
    Ok(())
}

/// Returns why the source has never checked this URL.
pub async fn absence(context: &Context, source: &Source, url: &Url) -> Result<String> {
    let (scope, _) = CrawlScope::of(context, source).await?;
    if let Some(reason) = scope.refusal(&scope.spelling(url.clone())) {
        return Ok(reason);
    }
    let pages = context.store.live_pages(&source.name).await?;
    Ok(match scope.shape {
        _ if !is_worth_following(url) => format!("links to this type of file ({}) are not followed, as it is not read", file_type(url, None)),
        _ if pages >= source.max_pages => "the source is at its `max_pages`; raise that".into(),
        _ if pages == 0 => format!("the source has no pages yet. {}", Advice::Sync),
        Shape::Named => format!("it was not checked yet. {}", Advice::Sync),
        Shape::Site => "no link that may be followed, and no sitemap or feed, led to it at the last sync; name it in a source with `urls`".into(),
        Shape::Sitemap | Shape::Feed => "the source's listing did not have it at the last sync".into(),
    })
}

/// Returns each URL as the source would store it, if it is a page of the source or could become one.
pub async fn covered(context: &Context, source: &Source, urls: &[Url]) -> Result<Vec<Option<String>>> {
    let (scope, _) = CrawlScope::of(context, source).await?;
    let urls: Vec<Url> =
        urls.iter().map(|url| scope.spelling(context.config.secrets.conceal(url).into_owned())).collect();
    let pages = context.store.pages_at(&source.name, urls.iter().map(Url::to_string).collect()).await?;
    // A feed may list pages on any host, but a caller may ask for a new page only on the source's own hosts.
    let is_within =
        |url: &Url| scope.is_home(url) && scope.refusal(url).is_none() && (scope.complete || scope.names(url));
    Ok(urls.iter().zip(pages).map(|(url, page)| (page.is_live() || is_within(url)).then_some(page.url)).collect())
}
