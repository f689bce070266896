"""An index in this process."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._arguments import StrPath, as_path
from ._base import BaseIndex
from ._session import Session
from ._twins import in_thread
from .results import Event


class Index(BaseIndex):
    """The index in a folder, which the `unstale` command and other processes may use at the same time.

    Long calls release the GIL. Ctrl-C stops them, and what was committed is kept.

    Args:
        folder: Holds `unstale.toml` and the store. An empty index is started there if there is none.
        config: TOML text to use in place of `unstale.toml`, which is then neither read nor written.
        must_exist: Whether a folder with no `unstale.toml` is an error.
        progress: Whether to show the progress of long calls. By default it shows in a notebook and on a terminal.
    """

    __module__ = "unstale"

    folder: Path
    """The index's folder, as an absolute path."""

    def __init__(
        self,
        folder: StrPath = ".",
        *,
        config: str | None = None,
        must_exist: bool = False,
        progress: bool | None = None,
    ) -> None:
        self._session = Session(progress)
        self.folder = Path(self._call("open", dict(folder=as_path(folder), config=config, must_exist=must_exist)))
        self._opened_by = os.getpid()

    @classmethod
    async def aopen(
        cls,
        folder: StrPath = ".",
        *,
        config: str | None = None,
        must_exist: bool = False,
        progress: bool | None = None,
    ) -> "Index":
        """As `Index(…)`, without blocking the event loop."""
        return await in_thread(lambda: cls(folder, config=config, must_exist=must_exist, progress=progress))

    def close(self) -> None:
        """Stops the calls that are running, ends the browser if a page needed one, and closes the store."""
        # A forked child has nothing of its own to close.
        if os.getpid() == self._opened_by:
            self._call("close", {})

    def observe(self, observer: Callable[[Event], object]) -> None:
        self._session.observe(observer)

    def _call(
        self,
        method: str,
        arguments: Mapping[str, object],
        body: bytes = b"",
        on_text: Callable[[str], object] | None = None,
    ) -> Any:
        return self._session.call(method, arguments, body, on_text)

    def __deepcopy__(self, memo: object) -> "Index":
        # Frameworks copy their components, and with them the index that a retriever holds.
        return self

    def __reduce__(self) -> str:
        raise TypeError("an Index cannot be sent to another process; send its `folder`, and open it there")

    def __repr__(self) -> str:
        return f"Index({str(self.folder)!r})"
