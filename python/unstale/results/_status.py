"""How fresh an index is, and was."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from ._result import Result

Health: TypeAlias = Literal["ok", "degraded", "broken"]


@dataclass(frozen=True, kw_only=True)
class StreamStatus(Result):
    """How far a stream is behind."""

    lag_seconds: float | None
    held_back_bytes: int | None
    """The size of the log that a PostgreSQL server keeps for this source."""


@dataclass(frozen=True, kw_only=True)
class SourceStatus(Result):
    """How fresh one source is, and what is wrong with it."""

    name: str
    ok: bool
    """True if the source has been read, and no page is stale or held."""
    health: Health
    max_age_seconds: float
    """The promise: every page is checked at least this often."""
    pages: int
    """Pages that have text."""
    stale: int
    """Pages that were not confirmed within the promise."""
    failing: int
    """Pages whose last check failed."""
    failing_since: datetime | None
    held: int
    """Pages whose removal awaits `accept_removals`."""
    withheld: int
    """Pages that are hidden for being older than `withhold_after`."""
    last_scanned: datetime | None
    last_changed: datetime | None
    next_scan: datetime | None
    freshness: float
    """The estimated share of pages that match the live site."""
    checks: int
    checks_per_day: float
    checks_saved_per_day: float
    """How many more it would take to check every page as often as the busiest 5%."""
    embeddings_saved: int
    """About how many more chunks would have been embedded if each check embedded its whole page."""
    problems: list[str]
    advice: list[str]
    """Changes to its settings that would help."""
    requests_per_second: float | None = None
    """The rate at which its host is asked, if it is one site and has a limit."""
    stream: StreamStatus | None = None


@dataclass(frozen=True, kw_only=True)
class SinkLag(Result):
    """How far a sink is behind the index."""

    name: str
    kind: str
    collection: str
    pending: int
    """Pages whose rows in the sink are not yet what they should be."""
    refused: int
    """How many of the pending pages the sink refused."""
    refusals: list[str]
    """The first few refused pages, each as `URL: cause`."""
    last_delivered: datetime | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class NotifyLag(Result):
    """How far a receiver of webhooks is behind."""

    name: str
    pending: int
    dropped: int
    """Events that were pruned before the receiver took them."""
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Passage(Result):
    """One passage of the answer to a standing question."""

    id: str
    url: str
    link: str
    source: str
    title: str
    heading: str
    text: str
    fields: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class WatchStatus(Result):
    """A standing question, and its answer now."""

    name: str
    query: str
    expect: str | None
    ok: bool
    """False while no hit holds `expect`."""
    answer: list[Passage]
    last_changed: datetime | None


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """How fresh the index is, and what is wrong with it."""

    ok: bool
    """True if every source is `ok`, no sink or receiver is stuck, and each standing question has its `expect`."""
    health: Health
    sources: list[SourceStatus]
    sinks: list[SinkLag]
    notify: list[NotifyLag]
    watches: list[WatchStatus]
    chunks_pending: int
    """Chunks that still lack a vector."""
    problems: list[str]
    """The problems that belong to no source."""


@dataclass(frozen=True, kw_only=True)
class History(Result):
    """Changes and freshness over a span of time, in equal steps."""

    since: datetime
    step_seconds: float
    added: list[int]
    changed: list[int]
    removed: list[int]
    freshness: dict[str, list[float | None]]
    """Each source's least freshness in each step, or `None` if no daemon ran."""
