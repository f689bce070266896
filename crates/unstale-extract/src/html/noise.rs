//! Text that differs on every visit while the page says the same: "3 minutes ago", request ids, render times.
//!
//! Only a whole line, or a whole part of one between separators, can be noise. A sentence never loses a word.

use std::borrow::Cow;

/// Only lines of up to this many bytes are checked for noise. Lines of bylines and timestamps are shorter.
const LONGEST_LINE: usize = 160;
const SEPARATORS: [&str; 3] = [" · ", " • ", " | "];

/// The word for "ago" in several languages.
const AGO: &str = "ago vor hace há il fa geleden temu назад sedan siden önce";
const UNITS: &str = "s m h d w y mo sec secs second seconds min mins minute minutes hr hrs hour hours day days wk wks \
    week weeks mos month months yr yrs year years moment moments sekunde sekunden minuten stunde stunden tag tagen \
    woche wochen monat monaten jahr jahren seconde secondes heure heures jour jours semaine semaines mois an ans \
    segundo segundos minuto minutos hora horas día días dia dias semana semanas mes meses año años ano anos minuti \
    ora ore giorno giorni minuut uur dag dagen minut minuty godzin godziny dni секунд минут минуты минуту час часа \
    часов день дня дней";
const FILLERS: &str = "a an one few about over almost less than and last updated update posted published edited \
    modified checked refreshed synced generated created added asked answered active commented replied seen reply \
    activity page was einer einem zuletzt aktualisiert mis à jour un une una um uma actualizado aggiornato обновлено";
const CJK_AGO: [&str; 12] =
    ["秒前", "分前", "分钟前", "分鐘前", "時間前", "小时前", "小時前", "日前", "天前", "분 전", "시간 전", "일 전"];
const TOKEN_LABELS: [&str; 9] = [
    "request id",
    "request-id",
    "ray id",
    "cloudflare ray id",
    "trace id",
    "correlation id",
    "session id",
    "csrf token",
    "nonce",
];

/// The line without its volatile parts.
pub fn steady(line: &str) -> Cow<'_, str> {
    if line.len() > LONGEST_LINE {
        return line.into();
    }
    match SEPARATORS.into_iter().find(|separator| line.contains(separator)) {
        Some(separator) if line.split(separator).any(is_volatile) => {
            line.split(separator).filter(|part| !is_volatile(part)).collect::<Vec<_>>().join(separator).into()
        }
        _ if is_volatile(line) => "".into(),
        _ => line.into(),
    }
}

fn is_volatile(text: &str) -> bool {
    is_stamp(text) || is_token(text)
}

/// Whether the text says how long ago something happened, and nothing else.
pub fn is_stamp(text: &str) -> bool {
    const LONGEST: usize = 64;
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    if text.len() > LONGEST || !(has_digit || text.contains(" ago") || text.contains("ust now")) {
        return false;
    }
    if !text.is_ascii() && CJK_AGO.contains(&text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ')) {
        return true;
    }
    let text = text.to_lowercase();
    let listed = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let words = || text.split([' ', ',', ':', '.', '(', ')', '·', '•']).map(|w| w.trim_start_matches(char::is_numeric));
    let mut words = words().filter(|word| !word.is_empty());
    if let Some(start) = text.trim_end_matches('.').strip_suffix("just now") {
        return start.split([' ', ':']).all(|word| word.is_empty() || listed(FILLERS, word));
    }
    let (mut ago, mut unit) = (false, false);
    let known = words.all(|word| {
        let (is_ago, is_unit) = (listed(AGO, word), listed(UNITS, word));
        (ago, unit) = (ago | is_ago, unit | is_unit);
        is_ago || is_unit || listed(FILLERS, word)
    });
    known && ago && unit
}

fn is_token(text: &str) -> bool {
    const SHORTEST: usize = 12;
    let starts = |prefix: &str| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    if ["page generated in ", "page rendered in ", "page created in ", "page served in "].into_iter().any(starts) {
        return text.split(' ').nth(3).is_some_and(|time| time.starts_with(|c: char| c.is_ascii_digit()))
            && !text.contains(',');
    }
    text.split_once(": ").is_some_and(|(label, token)| {
        TOKEN_LABELS.iter().any(|known| known.eq_ignore_ascii_case(label))
            && token.len() >= SHORTEST
            && token.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
    })
}
