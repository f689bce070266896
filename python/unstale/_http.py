"""Makes one request to a server, with the standard library alone, so that it also works in a forked process."""

import contextlib
import functools
import http.client
import json
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

from ._arguments import to_json
from ._errors import Error, NotFoundError, UsageError
from ._native import __version__
from ._twins import call_back, caller, stop_if_cancelled

# A cancellation cannot interrupt an attempt to connect, so that is kept short.
CONNECT_SECONDS = 10.0


class Server:
    """A server's address and token. Each request has its own connection, and follows no redirect or proxy."""

    def __init__(self, url: str, token: str | None, timeout: float | None) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except (ValueError, AttributeError) as error:
            raise UsageError("give the server's address as text, such as http://127.0.0.1:7878") from error
        if parts.scheme not in ("http", "https") or not self._host or "@" in parts.netloc:
            raise UsageError("give the server's address as http://127.0.0.1:7878, and its token as `token`")
        if token is not None and not (
            isinstance(token, str) and token.strip().isascii() and token.strip().isprintable()
        ):
            raise UsageError("`token` must be text in printable ASCII")
        self._is_secure, self._prefix, self._timeout = parts.scheme == "https", parts.path.rstrip("/"), timeout
        self._headers = {"User-Agent": f"unstale-python/{__version__}"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"

    def request(
        self,
        verb: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | bytes | None = None,
        on_text: Callable[[str], object] | None = None,
    ) -> Any:
        """Returns the reply's JSON. With `on_text`, it asks for events, and returns the data of the last."""
        headers = dict(self._headers, Accept="text/event-stream" if on_text else "application/json")
        if isinstance(body, Mapping):
            body, headers["Content-Type"] = to_json(body).encode(), "application/json"
        elif body is not None:
            headers["Content-Type"] = "application/x-ndjson"
        target = self._prefix + path + (f"?{_query_string(query)}" if query else "")
        with contextlib.ExitStack() as opened:
            with self._errors():
                connection = opened.enter_context(self._connected())
                connection.request(verb, target, body, headers)
                response = opened.enter_context(connection.getresponse())
                if response.status >= 300:
                    raise self._refusal(response)
                if not on_text:
                    return json.loads(response.read() or "null")
            for name, data in self._events(response):
                if name == "delta":
                    call_back(on_text, data["text"])
                elif name == "error":
                    raise Error(data["detail"])
                elif name == "done":
                    return data
        stop_if_cancelled()
        raise Error(f"{self.url} hung up before the answer was whole")

    @contextlib.contextmanager
    def _connected(self) -> Iterator[http.client.HTTPConnection]:
        seconds = min(CONNECT_SECONDS, self._timeout or CONNECT_SECONDS)
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=seconds, context=_tls())
            if self._is_secure
            else http.client.HTTPConnection(self._host, self._port, timeout=seconds)
        )
        with contextlib.closing(connection):
            connection.connect()
            connection.sock.settimeout(self._timeout)
            if task := caller.get():
                task.interrupt = functools.partial(_hang_up, connection.sock)
            stop_if_cancelled()
            yield connection

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise Error(f"{self.url} did not answer in time; try again, or give a longer `timeout`") from error
        except (OSError, http.client.HTTPException) as error:
            raise Error(f"no answer from {self.url}: {error}\nIs `unstale serve` running there?") from error
        except ValueError as error:
            raise Error(f"{self.url} did not answer with JSON; is it the address of `unstale serve`?") from error

    def _refusal(self, response: http.client.HTTPResponse) -> Error:
        try:
            detail = str(json.loads(response.read())["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{self.url} answered {response.status} {response.reason}; is it the address of `unstale serve`?"
        if response.status == 404:
            return NotFoundError(detail)
        may_pass = response.status >= 500 or response.status in (408, 429)
        return Error(detail) if may_pass else UsageError(detail)

    def _events(self, response: http.client.HTTPResponse) -> Iterator[tuple[str, Any]]:
        """Yields the name and data of each server-sent event. The server writes the data on one line."""
        name = ""
        with self._errors():
            for line in response:
                key, _, value = line.decode().partition(":")
                if key == "event":
                    name = value.strip()
                elif key == "data":
                    yield name, json.loads(value)


def _query_string(query: Mapping[str, object]) -> str:
    pairs = []
    for name, value in json.loads(to_json(query)).items():
        for item in value if isinstance(value, list) else [value]:
            pairs.append((name, item if isinstance(item, str) else json.dumps(item)))
    try:
        return urlencode(pairs)
    except UnicodeError as error:
        raise UsageError(f"an argument cannot be read: {error}") from error


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
