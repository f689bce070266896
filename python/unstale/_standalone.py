"""The functions that need no index."""

from typing import Literal

from . import results
from ._arguments import Duration, Strings, StrPath, as_list, as_path
from ._session import Session
from ._twins import twin


def audit(
    file: StrPath | None = None,
    *,
    kind: Literal["chroma", "pgvector", "qdrant", "weaviate", "pinecone", "milvus"] | None = None,
    url: str | None = None,
    collection: str | None = None,
    namespace: str | None = None,
    api_key: str | None = None,
    all: bool = False,
    pages: int | None = None,
    text_field: str | None = None,
    url_field: str | None = None,
    requests_per_second: float | None = None,
    cookies: StrPath | None = None,
    ignore_robots: bool = False,
    public_only: bool = False,
    accept_removals: bool = False,
    progress: bool | None = None,
) -> results.Audit:
    """Checks whether another pipeline's rows still stand on their pages. It needs no embedder, and writes nothing.

    Args:
        file: Rows as JSON Lines, JSON, CSV or Parquet.
        kind: In place of `file`, the vector database at `url` whose `collection` holds the rows.
        namespace: The schema, tenant, namespace or database that holds the collection.
        api_key: The database's key. One that may only read is enough.
        all: Checks every row, however long that takes.
        pages: The most pages in a sample. The default is 200.
        text_field: The field that holds a row's text, if it has none of the usual names.
        url_field: The field that holds a row's URL, such as `metadata.origin`.
        requests_per_second: The rate limit for each host.
        cookies: A file of cookies, for a site that needs a login.
        ignore_robots: Fetches what robots.txt bars, for a site of your own.
        public_only: Refuses addresses on private networks, for rows that you do not trust.
        accept_removals: Counts pages as gone even if so many went at once that the site may be at fault.
        progress: Whether to show progress. By default it shows in a notebook and on a terminal.
    """
    arguments = dict(
        file=as_path(file),
        kind=kind,
        url=url,
        collection=collection,
        namespace=namespace,
        api_key=api_key,
        all=all,
        pages=pages,
        text_field=text_field,
        url_field=url_field,
        requests_per_second=requests_per_second,
        cookies=as_path(cookies),
        ignore_robots=ignore_robots,
        public_only=public_only,
        accept_removals=accept_removals,
    )
    return results.Audit._from_json(Session(progress).call("audit", arguments))


def extract(
    target: StrPath, *, base: str | None = None, select: str | None = None, ignore: Strings | None = None
) -> results.Extraction:
    """Reads a file or URL, in any format that an index reads, and returns its main content. It stores nothing.

    Args:
        base: The address that a file came from, against which its links are resolved.
        select: A CSS selector for where the content is.
        ignore: CSS selectors for what never counts.
    """
    arguments = dict(target=as_path(target), base=base, select=select, ignore=as_list(ignore))
    return results.Extraction._from_json(Session().call("extract", arguments))


def simulate(
    trace: StrPath,
    *,
    policy: Literal["unstale", "uniform", "buckets", "nutch"] | None = None,
    every: Duration | None = None,
    sitemap: Literal["none", "honest", "frozen", "now"] | None = None,
    max_age: Duration | None = None,
    min_interval: Duration | None = None,
    hours: float | None = None,
    seed: int | None = None,
) -> list[results.Simulation]:
    """Replays a history of changes, and compares scheduling policies at equal cost.

    Args:
        trace: JSON Lines with one page a line: `{"path": "a.md", "change_times": [HOURS, ...]}`.
        policy: The one policy to try. By default all are tried.
        every: Each policy may fetch as often as checking every page this often would. The default is 7 days.
        sitemap: What the `lastmod` of the site's sitemap says. By default it has no sitemap.
        max_age: The longest wait between two checks of a page. The default is 90 days.
        min_interval: The shortest. The default is an hour.
        hours: The length of the trace. The default is two years, or up to its last event.
        seed: Varies the random phases.
    """
    arguments = dict(
        trace=as_path(trace),
        policy=policy,
        every=every,
        sitemap=sitemap,
        max_age=max_age,
        min_interval=min_interval,
        hours=hours,
        seed=seed,
    )
    return [results.Simulation._from_json(outcome) for outcome in Session().call("simulate", arguments)]


aaudit = twin(audit)
aextract = twin(extract)
asimulate = twin(simulate)
