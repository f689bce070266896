"""A JSON server on loopback, and a client for one."""

import contextlib
import http.client
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: object
    raw: bytes

    @property
    def path(self):
        return [unquote(part) for part in urlsplit(self.target).path.split("/") if part]

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]

    @property
    def json(self):
        return json.loads(self.raw)


class Refused(Exception):
    """Ends a request with this status and body."""


class HangUp(Exception):
    """Ends a request with no answer."""


class Server(ThreadingHTTPServer):
    """`answer` returns a JSON value or a page of HTML, or raises. By default, requests are answered one at a time."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer, one_at_a_time=True):
        turn = threading.Lock() if one_at_a_time else contextlib.nullcontext()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                try:
                    with turn:
                        status, body = 200, answer(Request(self.command, self.path, self.headers, raw))
                except Refused as refusal:
                    status, body = refusal.args
                except HangUp:
                    self.close_connection = True
                    return
                page = isinstance(body, str)
                sent = (body if page else json.dumps(body)).encode()
                try:
                    self.send_response(status)
                    self.send_header("Content-Type", "text/html; charset=utf-8" if page else "application/json")
                    self.send_header("Content-Length", str(len(sent)))
                    self.end_headers()
                    self.wfile.write(sent)
                except ConnectionError:
                    self.close_connection = True

            do_GET = do_POST = do_PUT = do_DELETE = serve

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


def exchange(base, method, target, headers, raw):
    """The status and JSON body of one request."""
    place = urlsplit(base)
    kind = http.client.HTTPSConnection if place.scheme == "https" else http.client.HTTPConnection
    connection = kind(place.netloc, timeout=120)
    try:
        connection.request(
            method, place.path.rstrip("/") + target, raw, {"Content-Type": "application/json", **headers}
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")
    finally:
        connection.close()


def call(base, method, target, headers, body=None):
    """The JSON of a request that must succeed, or None for a 404."""
    status, answer = exchange(base, method, target, headers, None if body is None else json.dumps(body).encode())
    assert status < 300 or status == 404, f"{method} {target}: {status} {answer}"
    return None if status == 404 else answer
