"""Waits for work that a server does in the background. The server keeps no report of it, so one is made here."""

import dataclasses
import time
from typing import Any

from . import results
from ._base import BaseIndex
from ._errors import Error
from ._twins import stop_if_cancelled

POLL_SECONDS = 0.25
UNCOUNTED = "another worker made the checks, so they are not counted here"


def zeros(result: type[results.Result]) -> dict[str, Any]:
    """Returns each whole number of the result as 0."""
    return {field.name: 0 for field in dataclasses.fields(result) if field.type is int}


def report(sources: list[dict[str, Any]], began: float, chunks_pending: int = 0) -> dict[str, Any]:
    """Returns the JSON of a report. Each source has its `name`, and those other fields that are known."""
    seconds = time.monotonic() - began
    sources = [dict(zeros(results.Counts), unread={}, seconds=seconds, problems=[], notes=[]) | it for it in sources]
    sums = {name: sum(source[name] for source in sources) for name in zeros(results.Counts)}
    rest = dict(chunks_pending=chunks_pending, seconds=seconds, dry_run=False, sinks=[], problems=[], notes=[])
    return zeros(results.Report) | sums | rest | dict(sources=sources)


def first_pass(server: BaseIndex, name: str, is_new: bool) -> dict[str, Any]:
    """Returns the report of a source that was just added, once it has been read."""
    began = time.monotonic()
    while any(trouble.kind == "unread" and trouble.source == name for trouble in server.overview().troubles):
        _pause()
    status = server.status()
    source = _source(status, name)
    counts = dict(pages=source.pages, added=source.pages if is_new else 0, held=source.held, failed=source.failing)
    return report([dict(counts, name=name, problems=source.problems)], began, status.chunks_pending)


def sync(server: BaseIndex, names: list[str]) -> dict[str, Any]:
    """Has the server check these sources, and returns the report once it has."""
    began, asked = time.monotonic(), server.activity().now
    for name in names:
        server.request_check(name)
    while True:
        activity = server.activity()
        checks = [task for task in activity.tasks if task.kind == "check"]
        ended = {task.source: task for task in checks if task.ended and task.ended >= asked}
        running = {task.source for task in checks if not task.ended}
        # A check that failed is still requested, and the server tries it again later.
        failed = {name for name, task in ended.items() if task.error}
        if not set(names) & (running | set(activity.requested)) - failed:
            break
        _pause()
    status = server.status()
    return report([_checked(_source(status, name), ended.get(name)) for name in names], began, status.chunks_pending)


def _checked(source: results.SourceStatus, task: results.Task | None) -> dict[str, Any]:
    counts = dataclasses.asdict(task.counts) if task and task.counts else {}
    problems = [task.error, *source.problems] if task and task.error else source.problems
    notes = [] if task else [UNCOUNTED]
    return dict(counts, name=source.name, pages=source.pages, held=source.held, problems=problems, notes=notes)


def _source(status: results.Status, name: str) -> results.SourceStatus:
    for source in status.sources:
        if source.name == name:
            return source
    raise Error(f"source `{name}` was removed before it had been read")


def _pause() -> None:
    time.sleep(POLL_SECONDS)
    stop_if_cancelled()
