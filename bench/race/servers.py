"""The site and the embedder, on loopback. Both count on the wire, and both cost little CPU."""

import base64
import contextlib
import gzip
import hashlib
import json
import math
import mimetypes
import os
import random
import shutil
import struct
import time
from collections.abc import Iterator
from email.utils import formatdate
from html import escape
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from rig import free_port, listening

from .loopback import Reply, Request, Server

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 1000; }
http {
  types { text/html html; text/css css; image/svg+xml svg; text/plain txt; text/xml xml; }
  log_format bytes $body_bytes_sent; access_log access.log bytes;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  charset utf-8; gzip_static on; gzip_vary on; log_not_found off;
  server { listen 127.0.0.1:%d backlog=1024; root live; if (!-d $document_root) { return 503; } }
}
"""


def stage(source: Path, target: Path, earlier: Path | None = None) -> None:
    """Copies a site, gzipped too. A file keeps the time it has in `earlier` exactly when it keeps its bytes.

    Archives often give every file one fixed time, and validators made from time and size would then lie.
    """
    files = {path.relative_to(source): path.read_bytes() for path in sorted(source.rglob("*")) if path.is_file()}
    links = "".join(f'<li><a href="{quote(str(p))}">{escape(p.stem)}</a></li>' for p in files if p.suffix == ".html")
    files.setdefault(Path("index.html"), f"<!DOCTYPE html><title>Index</title><h1>Index</h1><ul>{links}</ul>".encode())
    for name, body in files.items():
        twin = earlier / name if earlier else None
        moment = time.time() - (60 if earlier else 86400)
        if twin and twin.is_file() and twin.read_bytes() == body:
            moment = twin.stat().st_mtime
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        for path, content in (target / name, body), (target / f"{name}.gz", gzip.compress(body, 6, mtime=0)):
            path.write_bytes(content)
            os.utime(path, (int(moment), int(moment)))


class Site:
    """Serves the folder given to `show`, with nginx or, for want of it or to add latency, with Python."""

    def __init__(self, folder: Path, latency: float) -> None:
        self.folder, self.latency = folder, latency
        self.live, self.log = folder / "live", folder / "access.log"
        self.server = "nginx" if shutil.which("nginx") and not latency else "python"

    def show(self, version: Path | None) -> None:
        """With no version, every answer is 503."""
        self.live.unlink(missing_ok=True)
        if version:
            self.live.symlink_to(version)

    def take(self) -> dict[str, int]:
        """The traffic since the last call."""
        time.sleep(0.2)  # A request is logged after its answer.
        sizes = [int(line) for line in self.log.read_text().split()]
        self.log.write_text("")
        return {"requests": len(sizes), "body_bytes": sum(sizes)}

    @contextlib.contextmanager
    def serving(self) -> Iterator[str]:
        """Yields the site's URL."""
        self.log.touch()
        if self.server == "python":
            with contextlib.closing(Server(self._answer)) as server:
                yield f"{server.origin}/"
            return
        port = free_port()
        (self.folder / "nginx.conf").write_text(NGINX % port)
        with listening(["nginx", "-p", str(self.folder), "-c", "nginx.conf"], port):
            yield f"http://127.0.0.1:{port}/"

    def _answer(self, request: Request) -> Reply:
        time.sleep(self.latency)
        reply = self._file(request) if self.live.exists() else Reply(b"<h1>Service Unavailable</h1>", 503)
        with self.log.open("a") as log:
            print(len(reply.body), file=log)
        return reply

    def _file(self, request: Request) -> Reply:
        path = self.live / unquote(urlsplit(request.path).path).lstrip("/")
        path = path / "index.html" if path.is_dir() else path
        if ".." in path.parts or not path.is_file():
            return Reply(b"<h1>Not Found</h1>", 404)
        kind = f"{mimetypes.guess_type(path)[0] or 'text/plain'}; charset=utf-8"
        headers = {"Vary": "Accept-Encoding"}
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            path, headers["Content-Encoding"] = Path(f"{path}.gz"), "gzip"
        stat = path.stat()
        headers["ETag"] = f'"{int(stat.st_mtime):x}-{stat.st_size:x}"'
        headers["Last-Modified"] = formatdate(stat.st_mtime, usegmt=True)
        held = request.headers.get("If-None-Match") or request.headers.get("If-Modified-Since")
        if held in (headers["ETag"], headers["Last-Modified"]):
            return Reply(b"", 304, kind, headers)
        return Reply(path.read_bytes(), 200, kind, headers)


class Embedder(Server):
    """An OpenAI-compatible API. A text's hash picks four ready-encoded quarters of a 384-wide unit vector."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        gauss = random.Random(1).gauss
        drawn = [[gauss() for _ in range(96)] for _ in range(256)]
        quarters = [[round(value / norm, 6) for value in q] for q in drawn for norm in [2 * math.hypot(*q)]]
        self.floats = [json.dumps(q)[1:-1] for q in quarters]
        self.packed = [base64.b64encode(struct.pack("<96f", *q)).decode() for q in quarters]
        super().__init__(self._answer)
        self.url = f"{self.origin}/v1"

    def take(self) -> int:
        """The characters embedded since the last call."""
        sizes, self.sizes = self.sizes, []
        return sum(sizes)

    def _answer(self, request: Request) -> Reply:
        asked = json.loads(request.body)
        texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
        self.sizes.append(sum(map(len, texts)))
        rows = []
        for i, text in enumerate(texts):
            picks = hashlib.sha1(text.encode()).digest()[:4]
            if asked.get("encoding_format") == "base64":
                vector = '"' + "".join(self.packed[pick] for pick in picks) + '"'
            else:
                vector = "[" + ",".join(self.floats[pick] for pick in picks) + "]"
            rows.append(f'{{"object":"embedding","index":{i},"embedding":{vector}}}')
        head = '"object":"list","model":"hashed","usage":{"prompt_tokens":0,"total_tokens":0}'
        return Reply(f'{{{head},"data":[{",".join(rows)}]}}'.encode(), type="application/json")
