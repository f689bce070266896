"""What a console shows: each problem as facts, and the work that is under way."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ._reports import Counts
from ._result import Result
from ._status import Health, NotifyLag, SinkLag, SourceStatus, WatchStatus


@dataclass(frozen=True, kw_only=True)
class Trouble(Result):
    """One thing that needs attention."""

    kind: str
    """What happened, such as `failing`, `held`, `stale`, `unreadable`, `embedder` or `sink`."""
    health: Health
    source: str | None
    name: str | None
    """The sink, receiver or standing question that it concerns."""
    url: str | None
    count: int | None
    """How many pages it concerns, or for the embedder how many chunks."""
    cause: str
    since: datetime | None
    next_try: datetime | None
    serving: Literal["last_good_text", "nothing", "keywords_only"] | None
    """What searches get meanwhile, if they are affected."""


@dataclass(frozen=True, kw_only=True)
class SourceOverview(SourceStatus):
    """One source, and how it is doing."""

    location: str
    """Where its pages come from, without any secret."""
    is_website: bool
    withhold_after_seconds: float | None


@dataclass(frozen=True, kw_only=True)
class Overview(Result):
    """All that someone who looks after an index should see first."""

    health: Health
    troubles: list[Trouble]
    """What needs attention, worst first."""
    sources: list[SourceOverview]
    sinks: list[SinkLag]
    notify: list[NotifyLag]
    watches: list[WatchStatus]
    has_embedder: bool
    has_chat_model: bool
    folder: str
    allows_add: bool = True
    """Whether `add` and `remove` may be used. A server needs `--allow-add` for that."""


@dataclass(frozen=True, kw_only=True)
class Progress(Result):
    """How far one piece of work has got."""

    stage: Literal["checking", "embedding", "downloading"]
    name: str
    """The source that is being checked, or the file that is being downloaded."""
    done: int
    total: int
    waiting_for: str | None


@dataclass(frozen=True, kw_only=True)
class Task(Result):
    """The latest piece of work of one kind that was asked for, and its result."""

    kind: Literal["check", "accept_removals", "remove", "embed"]
    source: str | None
    ended: datetime | None
    counts: Counts | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Activity(Result):
    """What an index is doing."""

    now: datetime
    seq: int
    """The `seq` of the latest change or alert."""
    requested: list[str]
    """The sources with a requested check that no worker has finished yet."""
    progress: list[Progress]
    tasks: list[Task]
