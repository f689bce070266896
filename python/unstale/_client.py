"""An index behind a running `unstale serve`. Each call is put in the terms of its route."""

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from . import _background, results
from ._base import BaseIndex
from ._errors import UnsupportedError, UsageError
from ._http import Server

# The methods whose arguments are their route's, but for the names in RENAMED.
ROUTES = {
    "search": "GET /v1/search",
    "ask": "POST /v1/ask",
    "check": "POST /v1/check",
    "evaluate": "POST /v1/eval",
    "pages": "GET /v1/pages",
    "show": "GET /v1/show",
    "versions": "GET /v1/versions",
    "compare": "GET /v1/diff",
    "explain": "GET /v1/explain",
    "changes": "GET /v1/changes",
    "status": "GET /v1/status",
    "overview": "GET /v1/overview",
    "activity": "GET /v1/activity",
    "history": "GET /v1/history",
    "request_check": "POST /v1/refresh",
    "request_embedding": "POST /v1/embed",
}
RENAMED = {
    "search": {"query": "q", "filters": "filter"},
    "compare": {"old": "from", "new": "to"},
    "changes": {"after": "since"},
}
WAYS_OUT = {
    "keep_fresh": "The server keeps its index fresh already",
    "reload": "The server reads unstale.toml again whenever it changes",
    "observe": "To see what the server is doing, call `activity`",
    "add_website": "To add a site, call `add`",
}
WEBSITE_SETTINGS = {"name", "max_age", "include", "exclude"}
OPEN_THE_FOLDER = "Open the server's folder with `unstale.Index`, which may run beside it"


class Client(BaseIndex):
    """The index of a running `unstale serve`, with the methods and results of `Index`.

    A method that the HTTP API does not offer raises `UnsupportedError`. `add` and `remove` take only sites, and need
    `serve --allow-add`. A client holds no connection between calls, so it may be pickled, and used after a fork.

    Args:
        url: The server's address.
        token: The `token` of its `[server]` table, if it has one.
        timeout: How long the server may be silent, in seconds or as a `timedelta`. `None` is for ever.
    """

    __module__ = "unstale"

    def __init__(
        self,
        url: str = "http://127.0.0.1:7878",
        token: str | None = None,
        *,
        timeout: float | timedelta | None = 300.0,
    ) -> None:
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < 1e9):
            raise UsageError("`timeout` must be a positive number of seconds, a timedelta, or None")
        self._server = Server(url, token, seconds)

    @property
    def url(self) -> str:
        """The server's address."""
        return self._server.url

    def close(self) -> None:
        """Does nothing, since no connection is kept. It lets a `Client` stand in for an `Index`."""

    def observe(self, observer: Callable[[results.Event], object]) -> None:
        raise _unsupported("observe")

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def _call(
        self,
        method: str,
        arguments: Mapping[str, object],
        body: bytes = b"",
        on_text: Callable[[str], object] | None = None,
    ) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        request = self._server.request
        source = f"/v1/sources/{quote(str(given.get('source', '')), safe='', errors='replace')}"
        match method:
            case "search" if "sections" in given:
                raise UnsupportedError("the HTTP API does not offer `sections`; give a hit's `link` to `show`")
            case "outline":
                return request("GET", "/v1/show", dict(given, outline=True))
            case "source_names":
                return [source["name"] for source in request("GET", "/v1/status")["sources"]]
            case "add":
                return self._add(given)
            case "sync":
                return self._sync(given)
            case "remove" | "remove_website":
                return request("DELETE", source)
            case "accept_removals":
                return request("POST", f"{source}/accept-removals")
            case "delete_record":
                return request("DELETE", f"{source}/records", dict(id=given["id"]))
            case "push_records":
                return self._push(f"{source}/records", body)
            case "changes" if "after" in given:
                # One parameter takes both, and once a list is being read its cursor is the later of them.
                given.pop("since", None)
        if method not in ROUTES:
            raise _unsupported(method)
        verb, path = ROUTES[method].split()
        given = {RENAMED.get(method, {}).get(name, name): value for name, value in given.items()}
        return request(verb, path, query=given) if verb == "GET" else request(verb, path, body=given, on_text=on_text)

    def _push(self, path: str, lines: bytes) -> Any:
        try:
            return self._server.request("POST", path, body=lines)
        except UsageError as error:
            # The server refuses a batch with no sound record, but the batches after it must still be sent.
            first, *problems = str(error).splitlines()
            if first != "no record could be read":
                raise
            failed = sum(1 for line in lines.split(b"\n") if line)
            return _background.zeros(results.Pushed) | dict(failed=failed, problems=problems)

    def _add(self, given: dict[str, object]) -> Any:
        target, waits = given.pop("target", None), given.pop("sync", False)
        if others := _listed(name for name in given if name not in WEBSITE_SETTINGS):
            raise UnsupportedError(f"the HTTP API does not take {others}; add the source on the server itself")
        known = self.source_names()
        name = self._server.request("POST", "/v1/sources", body=dict(given, url=target))["name"]
        if waits:
            return _background.first_pass(self, name, is_new=name not in known)
        return _background.report([dict(name=name)], time.monotonic())

    def _sync(self, given: dict[str, Any]) -> Any:
        names = given.pop("sources", None)
        if flags := _listed(name for name, value in given.items() if value):
            raise UnsupportedError(f"the HTTP API does not take {flags}\n{OPEN_THE_FOLDER}")
        if not isinstance(names, list | None) or not all(isinstance(name, str) for name in names or []):
            raise UsageError("`sources` must be the names of sources")
        return _background.sync(self, list(dict.fromkeys(names or self.source_names())))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _unsupported(method: str) -> UnsupportedError:
    return UnsupportedError(f"the HTTP API does not offer `{method}`\n{WAYS_OUT.get(method, OPEN_THE_FOLDER)}")
