"""What the index holds of its pages, and of their changes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from ._result import Result

PageState: TypeAlias = Literal["indexed", "failing", "held", "duplicate", "removed", "skipped"]
ChangeKind: TypeAlias = Literal["added", "changed", "removed"]


@dataclass(frozen=True, kw_only=True)
class Page(Result):
    """What the index knows of one page, apart from its text."""

    url: str
    source: str
    title: str
    state: PageState
    error: str | None
    """Why it is failing, held, removed or skipped."""
    hash: str | None
    """The hash of its text."""
    version: int
    """This rises with each change of its text."""
    last_scanned: datetime | None
    """When it was last confirmed at its origin."""
    last_tried: datetime
    """When it was last checked, whatever came of that."""
    last_changed: datetime | None
    next_scan: datetime | None
    """When its next check is due, if it is checked on its own."""
    timescale: str
    """The named interval, such as `daily`, that is nearest to the time between its checks."""
    category: str | None
    language: str | None
    duplicate_of: str | None
    """The URL of the page that it duplicates."""
    withheld: bool
    """Whether it is hidden from search for being older than `withhold_after`."""
    fields: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class PageText(Result):
    """A page's stored text."""

    text: str
    page: Page
    """The page as it is now."""
    section: str | None = None
    """The anchor of the section that the text is, if it is not the whole page."""


@dataclass(frozen=True, kw_only=True)
class Heading(Result):
    """One line of a page's outline."""

    level: int
    heading: str
    anchor: str
    """What follows `#` to ask `show` for its section."""
    characters: int
    """The length of its section, with all that is beneath it."""


@dataclass(frozen=True, kw_only=True)
class Outline(Result):
    """A page's headings, in order."""

    headings: list[Heading]
    page: Page


@dataclass(frozen=True, kw_only=True)
class Version(Result):
    """One text that a page has had."""

    id: int
    since: datetime
    until: datetime | None
    """When it was replaced or removed. It is `None` for the present text."""
    title: str
    fields: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """How two versions of a page differ."""

    diff: str
    """A unified diff of their Markdown."""
    fields: dict[str, Any]
    """Each field that differs, as `{"price": {"from": 49, "to": 75}}`."""


@dataclass(frozen=True, kw_only=True)
class Explanation(Result):
    """Why one source has or lacks a URL."""

    url: str
    source: str
    indexed: bool
    """Whether searches can find its text now."""
    reasons: list[str]
    schedule: str | None
    """Why the page's next check is when it is, if the source checks the page."""
    nearest: bool
    """Whether this is the account to read first."""
    page: Page | None
    """The stored page, if the source has ever checked the URL."""


@dataclass(frozen=True, kw_only=True)
class Change(Result):
    """One row of the change log."""

    seq: int
    """This rises with each change. Pass it to `changes` as `after` to read on from here."""
    at: datetime
    kind: ChangeKind
    url: str
    source: str
    title: str
    diff: str
    """A unified diff of the page's Markdown."""
    fields: dict[str, Any]
    """Each field that changed, as `{"price": {"from": 49, "to": 75}}`."""
    retired: list[str]
    """The ids of the chunks that it ended, so that a cache can evict what cites them."""


@dataclass(frozen=True, kw_only=True)
class Exported(Result):
    """How much an export wrote."""

    chunks: int
    pages: int
    without_vector: int
    """Chunks whose vector was asked for, and is still pending."""
