//! What kind of page this says it is. The kind settles whether comments, reviews and bylines are content.

use crate::html::Page;

#[derive(Clone, Copy, PartialEq)]
pub enum Genre {
    /// Declared as news or a blog post.
    Article,
    /// Only OpenGraph says "article", as it does on every page of many sites.
    Post,
    Thread,
    Product,
    Other,
}

const ARTICLES: [&str; 7] = [
    "Article",
    "NewsArticle",
    "BlogPosting",
    "ReportageNewsArticle",
    "AnalysisNewsArticle",
    "OpinionNewsArticle",
    "ReviewNewsArticle",
];
const THREAD_PATHS: [&str; 8] =
    ["/thread", "/topic/", "/viewtopic", "/showthread", "/questions/", "/forum/", "/forums/", "/comments/"];

impl Genre {
    pub fn of(page: &Page) -> Self {
        let count = |types: &[&str]| page.things.of_type(types).count();
        let kind = page.head.meta(&["og:type"]).unwrap_or("").to_ascii_lowercase();
        if count(&["DiscussionForumPosting", "QAPage"]) > 0 {
            Self::Thread
        } else if kind.ends_with("product")
            || (kind != "article" && matches!(count(&["Product", "ProductGroup"]), 1..=2))
        {
            Self::Product
        } else if THREAD_PATHS.iter().any(|part| page.url.path().contains(part)) {
            Self::Thread
        } else if matches!(count(&ARTICLES), 1..=3) || page.head.meta(&["article:published_time"]).is_some() {
            Self::Article
        } else if kind == "article" {
            Self::Post
        } else {
            Self::Other
        }
    }
}
