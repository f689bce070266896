"""What `evaluate`, `try_embedder` and `simulate` measure."""

from dataclasses import dataclass

from ._result import Result


@dataclass(frozen=True, kw_only=True)
class Scores(Result):
    """How soon relevant pages came."""

    mrr: float
    """The mean of 1 / the rank of the first relevant page, among the first ten pages."""
    hit_at_1: float
    hit_at_5: float
    """The share of questions with a relevant hit among the first five."""
    hit_at_10: float


@dataclass(frozen=True, kw_only=True)
class Miss(Result):
    """A question with no relevant hit among the first five."""

    text: str
    relevant: list[str]
    rank: int | None
    """The place of the first relevant hit, if there is one among the first 50."""
    found: list[str]
    """The links of the first five hits."""
    indexed: bool
    """False if the index has no such page, so that no ranking could have found it."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(Scores):
    """How well searches answered some questions."""

    questions: int
    misses: list[Miss]
    problems: list[str]


@dataclass(frozen=True, kw_only=True)
class Trial(Result):
    """What another embedder gains on a sample. Only the difference of the scores carries over to the whole index."""

    model: str
    questions: int
    """The questions whose relevant pages are in the sample."""
    chunks: int
    tokens: int
    """About how many tokens the trial embeds."""
    tokens_to_change: int
    """About how many tokens a change to this embedder would embed."""
    present: Scores | None
    tried: Scores | None
    better: int
    """The questions whose relevant page ranks higher with the tried embedder."""
    worse: int


@dataclass(frozen=True, kw_only=True)
class FreshnessEstimate(Result):
    """How close the freshness that a simulated index reported came to the truth."""

    estimated: float
    actual: float
    mean_absolute_error: float


@dataclass(frozen=True, kw_only=True)
class Simulation(Result):
    """What one scheduling policy achieved on a history of changes."""

    policy: str
    fetches: int
    stale_share: float
    """The time that pages were stale, as a share of the time that they existed."""
    mean_delay_hours: float
    """The mean time from a change to the fetch that found it."""
    freshness: FreshnessEstimate | None = None
