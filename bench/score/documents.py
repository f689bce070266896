"""Scores the text, tables and headings that are read from PDF and Office files."""

import argparse
import html
import re
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import fmean

from rig import DATA

from .extraction import extract_all
from .measures import Result, labelled, multiset_f1, shingles

# A table's cells, by row and column.
Grid = dict[tuple[int, int], str]
HTML_TABLE = re.compile(r"<table\b.*?</table>", re.DOTALL)
PIPE_TABLE = re.compile(r"^(.*\|.*)\n(?=.*\|)[ \t|:]*-[ \t|:-]*$((?:\n.*\|.*)*)", re.MULTILINE)
TAG = re.compile(r"</?(?:table|thead|tbody|tfoot|caption|t[rdh]|br|p|div|span|a|img|[ou]l|li|sup|sub)\b[^<>]*>")
# A heading that marks a place, and is not content.
PLACE = re.compile(r"^#+ (Page|Slide) \d+$", re.MULTILINE)
EMPHASIS = re.compile(r"</?(?:[bius]|em|strong|mark|del)>|[*`]|~~")


def plain(markdown: str) -> str:
    """The words without their markup. A hyphen within a word, or at the end of a line, is dropped."""
    text = re.sub(r"<!--.*?-->|!\[[^\]]*\]\([^)]*\)", " ", markdown, flags=re.DOTALL)
    text = EMPHASIS.sub("", TAG.sub(" ", re.sub(r"\]\([^)\s]*\)", "]", text)))
    text = unicodedata.normalize("NFKC", html.unescape(text)).casefold().replace("_", " ")
    return re.sub(r"(?<=[^\W\d])[-\u00ad\u2010](?: *\n *)?(?=[^\W\d])", "", text)


def letters(markdown: str) -> str:
    """How cells and headings are compared: spacing is left to the figure for text."""
    return re.sub(r"\W", "", plain(markdown))


def html_grid(table: str) -> Grid:
    """A merged cell fills every place that it spans."""
    grid: Grid = {}
    for y, row in enumerate(re.split(r"<tr\b", table)):
        x = 0
        for attributes, cell in re.findall(r"<t[dh]\b([^>]*)>(.*?)</t[dh]>", row, re.DOTALL):
            while (y, x) in grid:
                x += 1
            span = {axis: int(count) for axis, count in re.findall(r"(row|col)span=[\"']?(\d{1,2})", attributes)}
            grid |= {(y + dy, x + dx): cell for dy in range(span.get("row", 1)) for dx in range(span.get("col", 1))}
    return grid


def pipe_grid(rows: str) -> Grid:
    cells = (re.split(r"(?<!\\)\|", row.strip().removeprefix("|")) for row in rows.split("\n"))
    return {(y, x): cell for y, row in enumerate(cells) for x, cell in enumerate(row)}


def cell_pairs(markdown: str) -> Counter[tuple[str, str, str]]:
    """Each cell with its neighbour to the right, and the one below. Blank cells and repeats are stepped over."""
    grids = [
        *map(html_grid, HTML_TABLE.findall(markdown)),
        *(pipe_grid(head + body) for head, body in PIPE_TABLE.findall(markdown)),
    ]
    pairs: Counter[tuple[str, str, str]] = Counter()
    for grid in grids:
        lines = defaultdict(list)
        for (y, x), cell in sorted(grid.items()):
            if text := letters(cell):
                lines["right", y].append(text)
                lines["below", x].append(text)
        pairs.update((way, a, b) for (way, _), line in lines.items() for a, b in pairwise(line) if a != b)
    return pairs


def headings(markdown: str) -> Counter[str]:
    """Of any level, outside code blocks."""
    prose = re.sub(r"(?ms)^```.*?^```", "", markdown)
    return Counter(filter(None, map(letters, re.findall(r"(?m)^#{1,6} +(.*)", prose))))


def documents(args: argparse.Namespace) -> Result:
    """Scores the `markdown` of each file; one that the binary fails on counts as empty.

    Each figure is a mean of F1 over files: all for text, those whose label has a table for tables, and those where the
    label or the answer has a heading for headings. The headline is the mean of the three.
    """
    labels = labelled(args.set)
    records = extract_all([[str(DATA / args.set / "files" / label["file"])] for label in labels])
    answers = [record.get("markdown") or "" for record in records]
    by_kind: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    cases = []
    for label, answer in zip(labels, answers, strict=True):
        answer, truth = PLACE.sub("", answer), PLACE.sub("", label["markdown"])
        scores = {"text": multiset_f1(shingles(plain(answer), 4), shingles(plain(truth), 4))}
        if wanted := cell_pairs(truth):
            scores["tables"] = multiset_f1(cell_pairs(answer), wanted)
        if any(titles := (headings(answer), headings(truth))):
            scores["headings"] = multiset_f1(*titles)
        for name, score in scores.items():
            for kind in {label["kind"], "all"}:
                by_kind[kind][name].append(score)
        cases.append(
            (fmean(scores.values()), "".join(f"{name} {score:.2f}  " for name, score in scores.items()) + label["file"])
        )
    print(f"{len(labels)} files, {answers.count('')} failed or empty; in brackets, the files that count for a figure")
    for kind, figures in sorted(by_kind.items()):
        if kind != "all" or len(by_kind) > 2:
            names = [name for name in ("text", "tables", "headings") if name in figures]
            print(
                f"{kind:6}" + "  ".join(f"{name} {fmean(figures[name]):.3f} ({len(figures[name])})" for name in names)
            )
    return Result(fmean(map(fmean, by_kind["all"].values())), cases)
