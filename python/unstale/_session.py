"""Runs calls of the native module, and passes on what they report on the way."""

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from . import _native
from ._arguments import to_json
from ._errors import Error, NotFoundError, UsageError
from ._progress import Progress, progress_display
from ._twins import call_back, stop_if_cancelled
from .results import Event

log = logging.getLogger("unstale")

LEVELS = {"ERROR": logging.ERROR, "WARN": logging.WARNING, "INFO": logging.INFO}
ERRORS: dict[str, type[Error]] = {"usage": UsageError, "not_found": NotFoundError, "closed": UsageError}


class Session:
    """One index, or none, with those who watch it."""

    def __init__(self, progress: bool | None = False) -> None:
        self._native = _native.Session()
        self._observers: list[Callable[[Event], object]] = []
        self._progress = progress_display(progress)
        if self._progress:
            self._native.observe()

    def observe(self, observer: Callable[[Event], object]) -> None:
        self._observers.append(observer)
        self._native.observe()

    def call(
        self,
        method: str,
        arguments: Mapping[str, object],
        body: bytes = b"",
        on_text: Callable[[str], object] | None = None,
    ) -> Any:
        """Returns the result's JSON. Any exception, Ctrl-C's included, stops the work."""
        # A daemon has no end, and in a notebook its bars would land in whichever cell ran last.
        progress = Progress(self._progress) if self._progress and method != "keep_fresh" else None
        call = self._native.start(method, to_json(arguments), body)
        try:
            while True:
                stop_if_cancelled()
                for kind, text in call.advance(log.getEffectiveLevel()):
                    if kind == "result":
                        return json.loads(text)
                    elif kind == "log":
                        _log(text, progress)
                    elif kind == "event":
                        self._tell(Event._from_json(json.loads(text)), progress)
                    elif kind != "text":
                        raise ERRORS.get(kind, Error)(text)
                    elif on_text:
                        call_back(on_text, text)
                if progress:
                    progress.draw()
        finally:
            call.cancel()
            if progress:
                progress.clear()

    def _tell(self, event: Event, progress: Progress | None) -> None:
        if progress:
            progress.update(event)
        for observer in self._observers:
            call_back(observer, event)


def _log(line: str, progress: Progress | None) -> None:
    text, fields = json.loads(line)
    if progress:
        progress.clear()
    log.log(LEVELS.get(fields["level"], logging.DEBUG), "%s", text, extra={"unstale": fields})
