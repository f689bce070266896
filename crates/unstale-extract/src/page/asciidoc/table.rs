//! Tables, whose cells run on from line to line and are dealt into rows by the number of columns.

use super::{Metadata, Reader};
use crate::Refusal;

/// No cell spans, and no table has, more columns than this.
const MAX_COLUMNS: usize = 64;
/// About how many bytes of HTML a cell takes beside its text.
const CELL_MARKUP: usize = 32;

#[derive(Default)]
struct Cell {
    text: String,
    specifier: Specifier,
}

/// How many columns and rows a cell spans, and how many times it stands in the table.
#[derive(Clone, Copy)]
struct Specifier {
    across: usize,
    down: usize,
    copies: usize,
}

impl Default for Specifier {
    fn default() -> Self {
        Self { across: 1, down: 1, copies: 1 }
    }
}

impl Reader {
    pub(super) fn table(&mut self, delimiter: &str, lines: &[&str], metadata: &Metadata) -> Result<(), Refusal> {
        let lines: Vec<&str> = lines.iter().copied().filter(|line| !line.starts_with("//")).collect();
        let text = lines.join("\n");
        let (cells, in_first_line) = match (metadata.named("format"), delimiter.as_bytes()[0]) {
            (Some("csv"), _) | (None, b',') => delimited_cells(&text, b','),
            (Some("tsv"), _) => delimited_cells(&text, b'\t'),
            (Some("dsv"), _) | (None, b':') => delimited_cells(&text, b':'),
            (_, separator) => prefixed_cells(&text, separator.into()),
        };
        let columns = metadata.named("cols").map_or(in_first_line, count_columns).clamp(1, MAX_COLUMNS);
        // For each column, how many rows its last cell still covers.
        let mut covered = vec![0; columns];
        for cell in &cells {
            self.attributes.count((cell.specifier.copies - 1) * (cell.text.len() + CELL_MARKUP))?;
        }
        let mut cells = cells.iter().flat_map(|cell| std::iter::repeat_n(cell, cell.specifier.copies)).peekable();
        let mut tag = "th";
        self.html.push("<table>");
        while cells.peek().is_some() {
            self.html.push("<tr>");
            for column in 0..columns {
                if let Some(Cell { text, specifier }) = cells.next_if(|_| covered[column] == 0) {
                    let Specifier { across, down, .. } = *specifier;
                    covered.iter_mut().skip(column).take(across).for_each(|rows| *rows = down);
                    self.html.push(&format!("<{tag} colspan={across} rowspan={down}>"));
                    let lines: Vec<&str> = text.trim().lines().collect();
                    if lines.len() > 1 {
                        self.blocks(&lines)?
                    } else {
                        self.paragraph(&lines)?
                    }
                    self.html.push(&format!("</{tag}>"));
                }
                covered[column] = covered[column].saturating_sub(1);
            }
            tag = "td";
        }
        self.html.push("</table>");
        Ok(())
    }
}

/// Reads `3`, `1,2a` or `2*,1`.
fn count_columns(list: &str) -> usize {
    let repeats = |column: &str| {
        column.split_once('*').and_then(|(count, _)| count.trim().parse::<u8>().ok()).map_or(1, usize::from)
    };
    list.parse().unwrap_or_else(|_| list.split([',', ';']).map(repeats).sum())
}

/// Returns the cells of CSV or the like, and how many its first row has.
fn delimited_cells(text: &str, delimiter: u8) -> (Vec<Cell>, usize) {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter);
    let rows: Vec<_> = builder.from_reader(text.as_bytes()).records().flatten().collect();
    let cells = rows.iter().flatten().map(|text| Cell { text: text.into(), ..Cell::default() });
    (cells.collect(), rows.first().map_or(0, csv::StringRecord::len))
}

/// Returns the cells that each start with the separator, and how many columns those of the first line span.
fn prefixed_cells(text: &str, separator: char) -> (Vec<Cell>, usize) {
    let mut cells: Vec<Cell> = Vec::new();
    let mut in_first_line = 0;
    let mut is_first_line = true;
    let mut pieces = text.split(separator).peekable();
    while let Some(piece) = pieces.next() {
        let is_last = pieces.peek().is_none();
        if let Some((start, cell)) = piece.strip_suffix('\\').zip(cells.last_mut()).filter(|_| !is_last) {
            cell.text.push_str(start);
            cell.text.push(separator);
            continue;
        }
        // The last word before a separator may say how the next cell spans and is styled.
        let word = piece.rsplit(char::is_whitespace).next().unwrap_or("");
        let specifier = specifier(word).filter(|_| !is_last && (word.len() < piece.len() || cells.is_empty()));
        if let Some(cell) = cells.last_mut() {
            cell.text.push_str(&piece[..piece.len() - specifier.map_or(0, |_| word.len())]);
            is_first_line &= !piece.contains('\n');
        }
        if !is_last {
            let specifier = specifier.unwrap_or_default();
            in_first_line += if is_first_line { specifier.across * specifier.copies } else { 0 };
            cells.push(Cell { text: String::new(), specifier });
        }
    }
    (cells, in_first_line)
}

/// Reads a cell's specifier, such as `2+`, `.3+^`, `3*` or `a`.
fn specifier(word: &str) -> Option<Specifier> {
    let rest =
        word.strip_suffix(['a', 'd', 'e', 'h', 'l', 'm', 's']).unwrap_or(word).trim_end_matches(['<', '^', '>', '.']);
    if rest.is_empty() {
        return Some(Specifier::default());
    }
    let count = |text: &str| text.parse().ok().map(|count: usize| count.clamp(1, MAX_COLUMNS));
    if let Some(copies) = rest.strip_suffix('*') {
        return Some(Specifier { copies: count(copies)?, ..Specifier::default() });
    }
    let counts = rest.strip_suffix('+').filter(|counts| !counts.is_empty())?;
    let (across, down) = counts.split_once('.').unwrap_or((counts, ""));
    let span = |text: &str| if text.is_empty() { Some(1) } else { count(text) };
    Some(Specifier { across: span(across)?, down: span(down)?, copies: 1 })
}
