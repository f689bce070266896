//! robots.txt as RFC 9309 has it, with `Crawl-delay` and `Sitemap`. Any bytes parse: a line that makes no sense is skipped.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

use encoding_rs::Encoding;
use url::{Position, Url};

/// The RFC asks for at least 500 KiB. Lines past this are ignored.
const MAX_BYTES: usize = 1 << 20;
/// A longer `Crawl-delay` is read as this one.
const MAX_DELAY: Duration = unstale_core::time::DAY;

/// `Disallow`, and the ways in which people misspell it.
const DISALLOW: [&str; 4] = ["disallow", "disalow", "dissallow", "dissalow"];

/// The rules for one robot on one origin. The default allows everything.
#[derive(Clone, Debug, Default)]
pub struct Robots {
    /// Longest first, and `Allow` first among equals, so that the first match decides.
    rules: Vec<Rule>,
    crawl_delay: Option<Duration>,
    sitemaps: Vec<String>,
}

#[derive(Clone, Debug)]
struct Rule {
    allow: bool,
    pattern: String,
    written: String,
}

impl Robots {
    /// `agent` is the robot's product token, such as `unstale`.
    pub fn parse(bytes: &[u8], agent: &str) -> Robots {
        let (mut ours, mut anyone) = (None::<Robots>, Robots::default());
        let mut sitemaps = Vec::new();
        let (mut for_us, mut for_anyone, mut naming) = (false, false, false);
        // A `Crawl-delay` is meant for the robots that are named right above it, which may be only part of a group.
        let (mut delay_is_ours, mut delay_is_anyones, mut follows_delay) = (false, false, false);
        for line in utf8(bytes).split(|byte| matches!(byte, b'\n' | b'\r')) {
            let line = line.split(|byte| *byte == b'#').next().unwrap_or_default();
            let line = trim(line);
            let Some((key, value)) = directive(line) else { continue };
            let text = String::from_utf8_lossy(value);
            let mut group = Robots::default();
            match key.as_str() {
                "useragent" => {
                    if !naming {
                        (for_us, for_anyone) = (false, false);
                    }
                    if !naming || follows_delay {
                        (delay_is_ours, delay_is_anyones) = (false, false);
                    }
                    naming = true;
                    follows_delay = false;
                    let token = text.split(|c: char| !c.is_ascii_alphabetic() && c != '-' && c != '_').next();
                    delay_is_anyones |= text.split_whitespace().next() == Some("*");
                    delay_is_ours |= token.is_some_and(|token| !token.is_empty() && token.eq_ignore_ascii_case(agent));
                    for_anyone |= delay_is_anyones;
                    for_us |= delay_is_ours;
                    if for_us {
                        ours.get_or_insert_default();
                    }
                }
                "allow" => group.rules = Rule::read(true, value, line),
                key if DISALLOW.contains(&key) => group.rules = Rule::read(false, value, line),
                "crawldelay" => {
                    follows_delay = true;
                    if delay_is_ours || (delay_is_anyones && !for_us) {
                        group.crawl_delay = delay(&text);
                    }
                }
                "sitemap" if !text.is_empty() => sitemaps.push(text.to_string()),
                _ => {}
            }
            // Only a rule ends a group's list of robots. Other lines must not (RFC 9309, 2.2.4).
            naming &= !(key == "allow" || DISALLOW.contains(&key.as_str()));
            if let Some(robots) = if for_us { ours.as_mut() } else { for_anyone.then_some(&mut anyone) } {
                robots.rules.append(&mut group.rules);
                robots.crawl_delay = robots.crawl_delay.max(group.crawl_delay);
            }
        }
        let mut robots = Robots { sitemaps, ..ours.unwrap_or(anyone) };
        robots.rules.sort_by_key(|rule| std::cmp::Reverse((rule.pattern.len(), rule.allow)));
        robots
    }

    /// The rule, as written, that disallows `url`.
    pub fn barred_by(&self, url: &Url) -> Option<&str> {
        if self.rules.is_empty() || url.path() == "/robots.txt" {
            return None;
        }
        let path = normalize(url[Position::BeforePath..Position::AfterQuery].as_bytes());
        let path = path.replace('*', "%2A").replace('$', "%24");
        self.rules.iter().find(|rule| rule.matches(&path)).filter(|rule| !rule.allow).map(|rule| rule.written.as_str())
    }

    pub fn crawl_delay(&self) -> Option<Duration> {
        self.crawl_delay
    }

    /// The URLs of the `Sitemap` lines as written, which may be relative.
    pub fn sitemaps(&self) -> &[String] {
        &self.sitemaps
    }
}

impl Rule {
    fn read(allow: bool, value: &[u8], line: &[u8]) -> Vec<Rule> {
        let pattern = normalize(value);
        let (body, end) = pattern.strip_suffix('$').map_or((pattern.as_str(), ""), |body| (body, "$"));
        let body = body.replace('$', "%24");
        // Allowing a folder's index page allows the folder's own URL, which is the same page.
        let folder = body.rsplit_once('/').filter(|(_, file)| allow && matches!(*file, "index.html" | "index.htm"));
        let patterns = [(!value.is_empty()).then(|| format!("{body}{end}")), folder.map(|(it, _)| format!("{it}/$"))];
        let written = String::from_utf8_lossy(line).replace(char::is_control, " ");
        patterns.into_iter().flatten().map(|pattern| Rule { allow, pattern, written: written.clone() }).collect()
    }

    /// Whether the pattern matches `path`. Each part between `*`s is matched at its first occurrence, which is enough,
    /// so nothing backtracks.
    fn matches(&self, path: &str) -> bool {
        let (pattern, anchored) =
            self.pattern.strip_suffix('$').map_or((self.pattern.as_str(), false), |it| (it, true));
        let mut parts = pattern.split('*');
        let Some(rest) = path.strip_prefix(parts.next().unwrap_or_default()) else { return false };
        let last = if anchored { parts.next_back() } else { Some("") };
        let rest = parts.try_fold(rest, |rest, part| rest.split_once(part).map(|(_, after)| after));
        rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
    }
}

/// The whole lines within the limit, without a byte-order mark or what is left of one.
fn utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let bytes = match bytes.get(..MAX_BYTES) {
        Some(head) => &head[..memchr::memrchr2(b'\n', b'\r', head).unwrap_or(0)],
        None => bytes,
    };
    match Encoding::for_bom(bytes) {
        Some((encoding, 2)) => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        _ => bytes[bytes.iter().zip([0xef, 0xbb, 0xbf]).take_while(|(a, b)| *a == b).count()..].into(),
    }
}

/// A line's key, in lower case and without dashes or spaces, and its value. People forget the colon.
fn directive(line: &[u8]) -> Option<(String, &[u8])> {
    let in_key = |byte: &u8| byte.is_ascii_alphabetic() || b"-_ \t".contains(byte);
    let colon = line.iter().position(|byte| !in_key(byte)).filter(|at| line[*at] == b':');
    let colon = colon.filter(|at| !line[*at..].starts_with(b"://"));
    let (key, value) = line.split_at(colon.or_else(|| line.iter().position(u8::is_ascii_whitespace))?);
    let key = String::from_utf8_lossy(key).to_ascii_lowercase().replace(['-', '_', ' ', '\t'], "");
    Some((key, trim(&value[1..])))
}

/// Trims Unicode white space too, since rules pasted from a web page bring its no-break spaces along.
fn trim(bytes: &[u8]) -> &[u8] {
    std::str::from_utf8(bytes).map_or(bytes.trim_ascii(), |text| text.trim().as_bytes())
}

fn delay(text: &str) -> Option<Duration> {
    let number = text.split(|c: char| c.is_whitespace() || c == 's').next()?.replace(',', ".");
    let seconds = number.parse::<f64>().ok().filter(|seconds| *seconds > 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(MAX_DELAY.as_secs_f64())))
}

/// One spelling for each path: unreserved characters are plain, and whatever a URL cannot hold is escaped.
fn normalize(mut bytes: &[u8]) -> String {
    let hex = |byte: &u8| char::from(*byte).to_digit(16);
    let mut out = String::with_capacity(bytes.len());
    while let [first, rest @ ..] = bytes {
        let escaped = match bytes {
            [b'%', high, low, ..] => hex(high).zip(hex(low)).map(|(high, low)| (high * 16 + low) as u8),
            _ => None,
        };
        let (byte, plain) = match escaped {
            Some(byte) => (byte, byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)),
            None => (*first, first.is_ascii_graphic() && !b"\"'<>`{}|^".contains(first)),
        };
        if plain {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
        bytes = &rest[if escaped.is_some() { 2 } else { 0 }..];
    }
    out
}
