"""What `audit` and `extract` find in pages that no index holds."""

from dataclasses import dataclass, field
from typing import Any

from ._result import Result
from ._search import Standing


@dataclass(frozen=True, kw_only=True)
class StaleShare(Result):
    """The share of the checked rows that are changed or gone, from 0 to 1, with its 95% interval."""

    share: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Edit(Result):
    """A sentence that a page no longer has, and what took its place, if anything did."""

    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class StalePage(Result):
    """A page of which some audited rows are changed or gone."""

    url: str
    rows: int
    stale: int
    edits: list[Edit]
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class AuditedRow(Result):
    """What became of one audited row."""

    id: str
    """The row's own id, or else its place in its file."""
    url: str | None
    state: Standing
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    """How much of another pipeline's index is no longer true. Each state has the number of its rows."""

    headline: str
    """The finding, in one sentence."""
    total_rows: int
    total_pages: int
    checked_pages: int
    current: int
    changed: int
    gone: int
    unconfirmed: int
    unknown: int
    stale: StaleShare | None
    """This is `None` if no origin answered."""
    worst: list[StalePage]
    warnings: list[str]
    configuration: str
    """The `unstale.toml` that would keep these pages fresh."""
    rows: list[AuditedRow]


@dataclass(frozen=True, kw_only=True)
class Extraction(Result):
    """The main content of one file or URL."""

    input: str
    title: str
    markdown: str
    text: str
    language: str | None
    fields: dict[str, Any]
    warnings: list[str] = field(default_factory=list)
    """What had to be left out, such as the scanned pages of a PDF."""
