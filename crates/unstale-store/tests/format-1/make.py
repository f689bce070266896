"""Makes the stores that `tests/it/released.rs` opens: `make.py UNSTALE EMPTY_POSTGRES_URL`.

The files here were made by version 0.1.0 (commit 6103fd3) and PostgreSQL's `pg_dump`, and are never made again. For a new
format, copy this script to a new folder and run it with that release. It needs `pg_dump` and `zstd` on the PATH.

A site and a file of records are synced twice. In between, a page is edited, a page is removed, and so many records
vanish that their removal is held. One page is a copy of another. Vectors come from a stand-in that hashes the text.
Each `NAME.json.zst` holds what the release printed for its store, and the notes in it.
"""

import hashlib
import json
import sqlite3
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
PORT = 25459
CONFIG = f"""
[embedder]
kind = "openai"
url = "http://127.0.0.1:{PORT}/v1"
model = "stand-in"

[[source]]
name = "harbour"
url = "http://127.0.0.1:{PORT}/docs/"

[[source]]
name = "shop"
url = "http://127.0.0.1:{PORT}/shop.csv"
"""
TIDES = "High water comes twice a day, and about fifty minutes later than it did the day before."
FARES = "Tickets are sold on the quay and on board. Bicycles and dogs travel free. A single costs {} crowns."
files: dict[str, str] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        kind = "text/csv" if self.path.endswith(".csv") else "text/html"
        self.reply(200 if self.path in files else 404, kind, files.get(self.path, ""))

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = [[byte - 127.5 for byte in hashlib.sha256(text.encode()).digest()[:8]] for text in texts]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        self.reply(200, "application/json", json.dumps({"data": data}))

    def reply(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def publish(pages: dict[str, tuple[str, str]], records: int) -> None:
    files.clear()
    links = "".join(f'<a href="{name}">{title}</a> ' for name, (title, _) in pages.items())
    for name, (title, text) in {"": ("Harbour", "All about the harbour and its ferry."), **pages}.items():
        files[f"/docs/{name}"] = f"<title>{title}</title><nav>{links}</nav><main><h1>{title}</h1><p>{text}</p></main>"
    rows = (f"R{n},Rope of {n} metres,{3 * n}.50,https://shop.example/rope-{n}\n" for n in range(1, records + 1))
    files["/shop.csv"] = "sku,name,price,url\n" + "".join(rows)


def pack(name: str, content: bytes) -> None:
    packed = subprocess.run(["zstd", "-19"], input=content, capture_output=True, check=True)
    (HERE / f"{name}.zst").write_bytes(packed.stdout)


def make(binary: str, url: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str, status: int = 0) -> list[Any]:
            done = subprocess.run([binary, "--dir", folder, *arguments, "--json"], capture_output=True, text=True)
            assert done.returncode == status, done.stderr
            return [] if arguments[0] == "sync" else [json.loads(line) for line in done.stdout.splitlines()]

        Path(folder, "unstale.toml").write_text(CONFIG + (f'[store]\nurl = "{url}"\n' if url else ""))
        kept = {"tides": ("Tides", TIDES), "tides-printable": ("Tides", TIDES)}
        winter = ("Winter", "While the sound is frozen, an icebreaker clears the lane before the first crossing.")
        publish({**kept, "fares": ("Fares", FARES.format(49)), "winter": winter}, records=14)
        run("sync")
        publish({**kept, "fares": ("Fares", FARES.format(75))}, records=2)
        run("sync", status=3)
        printed: dict[str, Any] = {
            "export": run("export", "--vectors"),
            "pages": run("pages"),
            "changes": run("changes"),
        }
        if url:
            dump = ["pg_dump", "--schema=unstale", "--inserts", "--no-owner", "--no-privileges", url]
            lines = subprocess.run(dump, capture_output=True, check=True).stdout.splitlines(keepends=True)
            # These lines are for psql, or for one version of the server.
            skipped = (b"\\restrict", b"\\unrestrict", b"SET transaction_timeout")
            pack("postgres.sql", b"".join(line for line in lines if not line.startswith(skipped)))
            query = ["psql", "-Atc", "SELECT json_object_agg(name, value) FROM unstale.notes", url]
            printed["notes"] = json.loads(subprocess.run(query, capture_output=True, check=True).stdout)
        else:
            file = Path(folder, ".unstale/store.sqlite")
            connection = sqlite3.connect(file)
            printed["notes"] = dict(connection.execute("SELECT name, value FROM notes"))
            connection.close()
            pack("store.sqlite", file.read_bytes())
        pack("postgres.json" if url else "sqlite.json", json.dumps(printed).encode())


if __name__ == "__main__":
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever, daemon=True).start()
    make(sys.argv[1], None)
    make(sys.argv[1], sys.argv[2])
