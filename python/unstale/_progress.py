"""Shows how far a call has come: as bars in a notebook, and elsewhere as one line on standard error."""

import html
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from .results import Event

# Nothing is drawn for a call that is shorter than this, and a longer one is drawn this often.
INTERVAL_SECONDS = 0.25
# A file or a pipe keeps each line, so it gets few.
PLAIN_INTERVAL_SECONDS = 5.0


@dataclass
class Task:
    name: str
    done: int
    total: int
    unit: str

    def __str__(self) -> str:
        return f"{self.name}: {self.done:,} of {self.total:,} {self.unit}"


class Display(Protocol):
    interval_seconds: float

    def show(self, tasks: list[Task], notice: str) -> None:
        """Replaces what is shown. With no task and no notice, it shows nothing."""


class Notebook:
    """One output of the running cell, which needs no widget."""

    interval_seconds = INTERVAL_SECONDS

    def __init__(self) -> None:
        self._output: Any = None

    def show(self, tasks: list[Task], notice: str) -> None:
        rows = [
            f'<progress value="{task.done}" max="{task.total}"></progress> {html.escape(str(task))}' for task in tasks
        ]
        content = {
            "text/html": "".join(f"<div>{row}</div>" for row in [*rows, html.escape(notice)] if row),
            "text/plain": _line(tasks, notice),
        }
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = sys.modules["IPython.display"].display(content, raw=True, display_id=True)


class StandardError:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._width = 0
        self.interval_seconds = INTERVAL_SECONDS if self._is_terminal else PLAIN_INTERVAL_SECONDS

    def show(self, tasks: list[Task], notice: str) -> None:
        line = _line(tasks, notice)
        if self._is_terminal:
            line = line[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line:<{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = len(line)
        elif line:
            print(line, file=sys.stderr, flush=True)


def _line(tasks: list[Task], notice: str) -> str:
    return "; ".join(part for part in [*map(str, tasks), " ".join(notice.split())] if part)


def progress_display(wanted: bool | None) -> Callable[[], Display] | None:
    """Returns the kind of display to use. With `None`, there is one only in a notebook or on a terminal."""
    if wanted is False:
        return None
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return Notebook
    if sys.stderr and (wanted or sys.stderr.isatty()):
        return StandardError
    return None


class Progress:
    """The tasks of one call."""

    def __init__(self, display: Callable[[], Display]) -> None:
        self._display = display()
        self._tasks: dict[tuple[str, str], Task] = {}
        self._notice = ""
        self._is_shown = False
        self._drawn_at = time.monotonic()

    def update(self, event: Event) -> None:
        source, detail, done, total = event.source or "", event.detail or "", event.done or 0, event.total or 0
        match event.kind:
            case "checking":
                self._set(Task(source, done, total, "pages"))
            case "checked":
                self._tasks.pop((source, "pages"), None)
            case "embedding":
                self._set(Task("embedding", done, total, "chunks"), has_ended=done >= total)
            case "downloading":
                self._set(Task(detail, done, total or done, "bytes"), has_ended=done == total)
            case "waiting":
                self._notice = f"{source}: waiting for {detail}"
            case "notice":
                self._notice = detail

    def draw(self) -> None:
        now = time.monotonic()
        if now - self._drawn_at >= self._display.interval_seconds and (self._tasks or self._notice):
            self._display.show(list(self._tasks.values()), self._notice)
            self._drawn_at, self._is_shown = now, True

    def clear(self) -> None:
        if self._is_shown:
            self._display.show([], "")
            self._is_shown = False

    def _set(self, task: Task, has_ended: bool = False) -> None:
        self._notice = ""
        self._tasks[task.name, task.unit] = task
        if has_ended:
            del self._tasks[task.name, task.unit]
