"""What the calls that change an index report, at their end and on the way."""

from dataclasses import dataclass
from typing import Any

from ._result import Result
from ._status import SinkLag


@dataclass(frozen=True, kw_only=True)
class Counts(Result):
    """What became of the pages that were checked."""

    checked: int
    added: int
    changed: int
    unchanged: int
    removed: int
    held: int
    """Pages whose removal awaits `accept_removals`. Their text is still served."""
    failed: int
    """Pages whose check told nothing. Their last good text is still served."""
    skipped: int
    """Pages that were never indexed, such as a dead link or a page that robots.txt bars."""
    reprocessed: int
    """Pages whose text changed when it was extracted again from their stored bodies."""
    duplicates: int
    pages: int
    """Pages that now have text."""
    chunks_reused: int
    """Chunks of new and changed pages that needed no new vector."""
    requests: int


@dataclass(frozen=True, kw_only=True)
class SourceReport(Counts):
    """What a sync did to one source."""

    name: str
    unread: dict[str, int]
    """How many files were met whose type is not read, by extension or media subtype."""
    seconds: float
    problems: list[str]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class SinkReport(SinkLag):
    """What a sync wrote to one sink."""

    rows_written: int
    rows_deleted: int


@dataclass(frozen=True, kw_only=True)
class Report(Counts):
    """What a sync did. Its counts are the sums over all sources."""

    chunks_embedded: int
    tokens_embedded: int
    chunks_pending: int
    """Chunks that still lack a vector."""
    seconds: float
    dry_run: bool
    sources: list[SourceReport]
    sinks: list[SinkReport]
    problems: list[str]
    """All that needs attention, in any source too. It is empty if all went well."""
    notes: list[str]
    """What is worth knowing, though nothing is wrong."""

    @classmethod
    def _from_json(cls, values: dict[str, Any]) -> "Report":
        values["problems"][:0] = [
            f"{source['name']}: {problem}" for source in values["sources"] for problem in source["problems"]
        ]
        return super()._from_json(values)


@dataclass(frozen=True, kw_only=True)
class Pushed(Result):
    """What became of pushed records."""

    added: int
    changed: int
    unchanged: int
    late: int
    """Records that were older than the stored ones, which were kept."""
    left_out: int
    """Records that do not pass the source's `where`."""
    failed: int
    """Records that could not be read."""
    problems: list[str]
    """The first few records that failed, or that hold a value in doubt."""


@dataclass(frozen=True, kw_only=True)
class Deleted(Result):
    """What became of a request to delete a record."""

    removed: int
    held: int
    """Records that the guard holds, because so many were deleted of late."""
    problems: list[str]


@dataclass(frozen=True, kw_only=True)
class SinkVerdict(Result):
    """What `verify` found in one sink, before any mending, and what it mended."""

    name: str
    rows: int
    missing: int
    """Chunks that have no row in the sink."""
    outdated: int
    """Rows whose text or payload is not the page's present one."""
    orphaned: int
    """Rows that this index wrote, for chunks that it no longer has."""
    rivals: int
    """Rows that another program wrote, for URLs that the index has or had."""
    unrelated: int
    """Rows that another program wrote, for anything else."""
    rows_written: int
    rows_deleted: int
    problems: list[str]


@dataclass(frozen=True, kw_only=True)
class Verification(Result):
    """What `verify` found."""

    ok: bool
    """True if nothing is wrong any more, in the store or in a sink."""
    faults: list[str]
    """What is still wrong in the store."""
    repaired: list[str]
    """What a repair found in the store. One that is also among `faults` could not be mended."""
    sinks: list[SinkVerdict]


@dataclass(frozen=True, kw_only=True)
class Migrated(Result):
    """How much `migrate` copied."""

    pages: int
    versions: int
    changes: int
    vectors: int


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """Something that an index is doing. More kinds may be added.

    | `kind` | Means |
    |---|---|
    | `checking` | `done` of the `total` pages found so far in `source` are checked |
    | `checked` | The checks of `source` have ended |
    | `embedding` | `done` of `total` chunks are embedded |
    | `downloading` | `done` of `total` bytes of the model's file `detail` have arrived |
    | `requested` | A request for `source` took `seconds`, and `detail` is its outcome, such as `2xx` or `failed` |
    | `embedded`, `searched` | A call of the embedder, or a search, took `seconds` |
    | `waiting` | `source` is held up by the page or host `detail` |
    | `done` | `keep_fresh` changed pages of `source`, or met a problem, as `report` tells |
    | `notice` | `detail` is a message for the user |
    """

    kind: str
    source: str | None = None
    done: int | None = None
    total: int | None = None
    detail: str | None = None
    seconds: float | None = None
    report: SourceReport | None = None
