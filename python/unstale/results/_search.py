"""What searches, answers and checks return."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Literal, TypeAlias

from ._result import Result

Standing: TypeAlias = Literal["current", "changed", "gone", "unconfirmed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Hit(Result):
    """One passage of a page."""

    id: str
    """A UUID that stays the same for as long as the passage does. `check` takes it."""
    url: str
    """The page's address."""
    link: str
    """Where a reader finds the passage, with the anchor of its section or the page of its PDF."""
    source: str
    """The name of the page's source."""
    title: str
    heading: str
    """The headings above the passage, as `A > B`."""
    chunk_type: Literal["text", "identity", "description", "specs", "reviews"]
    text: str
    """The passage, in Markdown."""
    scraped_at: datetime
    """When this version of the page was fetched."""
    last_scanned: datetime
    """When the text was last confirmed at its origin."""
    category: str | None
    language: str | None
    """An ISO 639-1 code, where there is one."""
    fields: dict[str, Any]
    """Typed values of the page or record, such as `price`."""
    score: float
    """Higher is better. It is comparable only within one search."""
    stale: bool
    """Whether the passage's age is over the source's promise or the search's `max_age`."""
    context: str | None = None
    """The passage with its neighbours, if the search asked for `context`."""
    section: str | None = None
    """The address at which `show` gives the whole section, if the search asked for `sections`."""

    @property
    def age(self) -> timedelta:
        """How long ago the text was last confirmed at its origin."""
        return max(datetime.now(timezone.utc) - self.last_scanned, timedelta(0))


class Hits(list[Hit]):
    """The hits of a search, best first."""

    next_offset: int | None
    """If there are more hits, the `offset` at which they begin."""
    problems: list[str]
    """Why the result is less than was asked for: the embedder is down, say, so only keywords counted."""

    @classmethod
    def _from_json(cls, values: dict[str, Any]) -> "Hits":
        hits = cls(map(Hit._from_json, values["hits"]))
        hits.next_offset = values.get("next_offset")
        hits.problems = values.get("problems", [])
        return hits


@dataclass(frozen=True, kw_only=True)
class Citation(Result):
    """A passage that an answer cites."""

    number: int
    """The number in brackets that stands for it in the answer."""
    id: str
    url: str
    link: str
    title: str
    last_scanned: datetime
    """When the page was last confirmed at its origin."""
    stale: bool

    @property
    def age(self) -> timedelta:
        """How long ago the text was last confirmed at its origin."""
        return max(datetime.now(timezone.utc) - self.last_scanned, timedelta(0))


@dataclass(frozen=True, kw_only=True)
class Answer(Result):
    """The answer to a question."""

    answer: str
    """The text, with the number of a citation in brackets after each claim."""
    citations: list[Citation]
    problems: list[str] = field(default_factory=list)
    """Why the answer is less than was asked for, if it is."""

    def __str__(self) -> str:
        return "\n".join([self.answer, "", *(f"[{cited.number}] {cited.link}" for cited in self.citations)]).rstrip()


@dataclass(frozen=True, kw_only=True)
class Checked(Result):
    """What became of a passage that was once cited."""

    id: str
    state: Standing
    url: str | None
    last_scanned: datetime | None
    diff: str | None = None
    """For a passage that changed, a unified diff to the one that took its place."""
    reason: str | None = None
    """Why it is gone, unconfirmed or unknown."""


@dataclass(frozen=True, kw_only=True)
class LiveTool(Result):
    """A `[[live]]` API of the configuration."""

    name: str
    description: str
    schema: dict[str, Any]
    """The JSON Schema of its arguments."""


@dataclass(frozen=True, kw_only=True)
class LiveReading(Result):
    """What a `[[live]]` API said."""

    text: str
    age_seconds: float
    """How long ago it said so, since a reply may come from the cache."""
