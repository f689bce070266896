//! Tells real content from a bot check, a login wall, an error page or an empty script shell. Only a short page can be
//! one of those, and its heading must say nothing else, so an article about CAPTCHAs, logins or 404s is content.

use unstale_core::Document;

use super::Page;
use super::dom::{Dom, Flow};
use crate::Nature;

/// The most bytes of Markdown in a bot check, and in an error or login page. Bot checks tend to be longer.
const LONGEST_CHALLENGE: usize = 1500;
const LONGEST_NOTICE: usize = 500;
/// The most bytes of text in a script shell, which is a page with an empty element for JavaScript to fill.
const LONGEST_SHELL: usize = 200;

/// What is in the source of each vendor's interstitial, and not in that of a page it lets through.
const VENDORS: [(&str, &[&str]); 10] = [
    (
        "Cloudflare",
        &["_cf_chl_opt", "cf-browser-verification", "/cdn-cgi/styles/cf.errors.css", "cf-challenge-running"],
    ),
    ("DataDome", &["captcha-delivery.com"]),
    ("Akamai", &["errors.edgesuite.net", "errors&#46;edgesuite&#46;net", "sec-if-cpt-container", "bm-verify"]),
    ("HUMAN", &["id=\"px-captcha", "captcha.px-cdn.net", "captcha.px-cloud.net"]),
    ("Imperva", &["Incapsula incident ID", "_Incapsula_Resource?CWUDNSAI", "distil_r_captcha"]),
    ("AWS WAF", &["window.gokuProps", "awsWafCookieDomainList"]),
    ("Anubis", &["id=\"anubis_challenge\""]),
    ("Sucuri", &["sucuri_cloudproxy_js", "Sucuri WebSite Firewall - Access Denied"]),
    ("DDoS-Guard", &["/.well-known/ddos-guard/js-challenge"]),
    ("Vercel", &["<title>Vercel Security Checkpoint"]),
];

/// The headings of one kind of notice, as phrases separated by `|`. A heading matches if it has one of the phrases, and
/// no word beyond those of the phrases and `FILLERS`.
struct Notice(&'static str);

const FILLERS: &str = "a an the this that our your you we i it is are was be been has have re s m ll t can could oops \
    whoops uh oh sorry error http code status page site website file resource url requested looking for please to \
    currently temporarily very right now in or and hmm ouch account fehler erreur la de die";
const CHALLENGE: Notice = Notice(
    "just a moment|one moment please|checking your browser|attention required|are you a robot|are you a human|\
    are you human|robot or human|robot check|verify you are human|verify you are a human|verifying you are human|\
    human verification|bot verification|pardon our interruption|access to this page has been denied|\
    you have been blocked|client challenge|making sure you re not a bot|one more step|verifying your browser",
);
/// Short articles have these headings too, so they count only with a vendor's mark or a phrase from `SUSPICIONS`.
const GUARDED: Notice = Notice("access denied|security check|captcha|request blocked|request rejected|blocked");
const SUSPICIONS: [&str; 8] = [
    "you are human",
    "you are a human",
    "not a robot",
    "unusual traffic from your",
    "you don t have permission to access",
    "your support id is",
    "enable javascript and cookies to continue",
    "you have been blocked",
];
const NOT_FOUND: Notice = Notice(
    "404|410 gone|not found|not be found|t be found|cannot be found|t find|does not exist|doesn t exist|\
    no longer exists|nothing found|no such page|seite nicht gefunden|page introuvable|page non trouvée|\
    página no encontrada|página não encontrada|pagina non trovata|pagina niet gevonden|страница не найдена|\
    ページが見つかりません|页面不存在|页面未找到",
);
const ERROR: Notice = Notice(
    "500 internal server error|internal server error|server error|502 bad gateway|bad gateway|503 service|\
    service unavailable|temporarily unavailable|504 gateway time out|gateway timeout|403 forbidden|\
    429 too many requests|too many requests|something went wrong|an error occurred|an error has occurred|\
    application error|down for maintenance|under maintenance|undergoing maintenance|be right back|be back soon|\
    briefly unavailable for scheduled maintenance check back in a minute|error establishing a database connection|\
    database error|there has been a critical error on this website|wartungsarbeiten|site en maintenance",
);
const LOGIN: Notice = Notice(
    "log in|login|log on|sign in|signin|sign on|single sign on|authentication required|login required|\
    session expired|session has expired|sign in to continue|welcome back|anmelden|anmeldung|connexion|se connecter|\
    iniciar sesión|accedi|entrar|inloggen|вход|войти|ログイン|登录",
);
const SCRIPT_PLEAS: [&str; 6] = [
    "enable javascript",
    "javascript is required",
    "requires javascript",
    "javascript enabled",
    "javascript is disabled",
    "turn on javascript",
];

impl Notice {
    fn is(&self, heading: &str) -> bool {
        let is_known = |word: &str| self.0.split(['|', ' ']).chain(FILLERS.split(' ')).any(|known| known == word);
        self.0.split('|').any(|phrase| has(heading, phrase)) && heading.split(' ').all(is_known)
    }
}

fn has(text: &str, phrase: &str) -> bool {
    let is_edge = |c: Option<char>| c.is_none_or(|c| c == ' ');
    text.match_indices(phrase)
        .any(|(at, _)| is_edge(text[..at].chars().next_back()) && is_edge(text[at + phrase.len()..].chars().next()))
}

/// Lower-case words, one space apart.
fn words(text: &str) -> String {
    let text = text.to_lowercase();
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn of(page: &Page, source: &str, document: &Document) -> Nature {
    let (dom, markdown) = (page.dom, &document.sections[0].markdown);
    if markdown.len() > LONGEST_CHALLENGE {
        return Nature::Content;
    }
    let text = words(markdown);
    let headings = [words(&document.title), words(&page.head.title), words(markdown.lines().next().unwrap_or(""))];
    let is_headed = |notice: &Notice| headings.iter().any(|heading| notice.is(heading));
    // A page with code spans is likely a manual that only quotes an error or a challenge.
    let quotes = markdown.contains('`');
    let is_short = markdown.len() <= LONGEST_NOTICE && !quotes;
    let suspects = SUSPICIONS.iter().any(|phrase| has(&text, phrase));
    let vendor =
        VENDORS.iter().find(|(_, marks)| marks.iter().any(|mark| source.contains(mark) && !markdown.contains(mark)));
    let is_challenge = match vendor {
        Some(_) => is_headed(&CHALLENGE) || is_headed(&GUARDED) || suspects || markdown.len() <= LONGEST_SHELL,
        None => {
            !quotes
                && ((is_headed(&CHALLENGE) && (suspects || markdown.len() <= LONGEST_SHELL))
                    || (is_headed(&GUARDED) && suspects && is_short))
        }
    };
    if is_challenge {
        return Nature::Challenge(vendor.map_or("unknown", |(name, _)| name));
    }
    let is_hidden =
        |id| dom.attr(id, "hidden").is_some() || dom.attr(id, "style").is_some_and(|style| style.contains("none"));
    let is_input =
        |kind: &str| dom.walk(Dom::ROOT, is_hidden).any(|id| dom.tag(id) == "input" && dom.lists(id, "type", kind));
    let opens_with_login =
        || headings.iter().any(|heading| ["log in to ", "sign in to "].iter().any(|s| heading.starts_with(s)));
    if is_short && is_headed(&NOT_FOUND) {
        Nature::NotFound
    } else if is_short && is_headed(&ERROR) {
        Nature::Error
    } else if is_short && (is_headed(&LOGIN) || opens_with_login() || text.is_empty()) && is_input("password")
        || markdown.len() <= LONGEST_SHELL && is_headed(&LOGIN) && (is_input("email") || is_input("hidden"))
    {
        Nature::Login
    } else if is_shell(dom, &text) {
        Nature::NeedsScript
    } else if markdown.is_empty() {
        Nature::Blank
    } else {
        Nature::Content
    }
}

/// Classifies a plain text body. It counts as an error page only if the error message is all that it says.
pub fn of_text(markdown: &str) -> Nature {
    match words(&markdown[..markdown.floor_char_boundary(LONGEST_NOTICE)]) {
        _ if markdown.is_empty() => Nature::Blank,
        text if NOT_FOUND.is(&text) => Nature::NotFound,
        text if ERROR.is(&text) => Nature::Error,
        _ => Nature::Content,
    }
}

fn is_shell(dom: &Dom, text: &str) -> bool {
    let runs = |id| dom.tag(id) == "script" && dom.attr(id, "type").is_none_or(|kind| !kind.contains("json"));
    if text.len() > LONGEST_SHELL || !(0..dom.len()).any(runs) {
        return false;
    }
    let is_mount = |id| {
        let named = matches!(
            dom.attr(id, "id"),
            Some("root" | "app" | "__next" | "__nuxt" | "___gatsby" | "swagger-ui" | "content")
        );
        (named || matches!(dom.tag(id), "app-root" | "main" | "redoc")) && dom.flow(id) != Flow::Unseen
    };
    let is_waiting = |text: &str| text.split(' ').all(|word| matches!(word, "" | "loading" | "please" | "wait"));
    is_waiting(text)
        || text.ends_with("loading")
        || SCRIPT_PLEAS.iter().any(|plea| text.contains(plea))
        || (0..dom.len()).filter(|&id| is_mount(id)).take(4).any(|id| is_waiting(&words(&dom.text(id))))
}
