"""What the retrievers of both frameworks make of a search."""

from typing import Any

from ._session import log
from .results import Hit, Hits


def passages(hits: Hits) -> list[tuple[Hit, str, dict[str, Any]]]:
    """Returns each hit with its text and metadata. A framework has no place for problems, so they are logged."""
    for problem in hits.problems:
        log.warning("%s", problem)
    return [(hit, hit.context or hit.text, _metadata(hit)) for hit in hits]


def _metadata(hit: Hit) -> dict[str, Any]:
    """The page's fields come first, so that none of them can pass for one of our keys."""
    return {
        **hit.fields,
        "source": hit.url,
        "url": hit.url,
        "link": hit.link,
        "source_name": hit.source,
        "title": hit.title,
        "heading": hit.heading,
        "category": hit.category,
        "language": hit.language,
        "last_scanned": hit.last_scanned.isoformat(),
        "age_seconds": round(hit.age.total_seconds(), 3),
        "stale": hit.stale,
        "score": hit.score,
    }
