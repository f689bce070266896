"""A shop that changes, an embeddings API, and an index of the one by the other, driven by the command line."""

import array
import base64
import contextlib
import json
import math
import os
import re
import socket
import subprocess
import time
import urllib.request
import zlib

from web import Refused, Server

DIMENSIONS = {"words": 48, "other-words": 48, "wide-words": 64}


def embed(text, model="words"):
    """Texts that share words are near each other."""
    sums = [0.01] * DIMENSIONS[model]
    for word in set(re.findall(r"[a-z]+", text.lower())):
        sums[zlib.crc32(f"{model} {word}".encode()) % len(sums)] += 1
    return [value / math.hypot(*sums) for value in sums]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(url):
    """The body, or None if there is no good reply."""
    with contextlib.suppress(OSError):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60).read().decode()


def until(what, condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.2)
    return value


@contextlib.contextmanager
def running(command, health, log):
    """A server, from when `health` answers."""
    with log.open("a") as out:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    try:
        until(f"{command[0]} answers", lambda: process.poll() is not None or get(health))
        assert process.poll() is None, log.read_text()[-2000:]
        yield process
    finally:
        process.kill()
        process.wait()


class Embedder(Server):
    def __init__(self):
        self.down, self.texts = False, []
        super().__init__(self.answer)

    def answer(self, request):
        if self.down:
            raise Refused(429, {"error": {"message": "out of credit", "code": "insufficient_quota"}})
        asked = request.json
        texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
        self.texts += texts
        vectors = [embed(text, asked["model"]) for text in texts]
        if asked.get("encoding_format") == "base64":
            vectors = [base64.b64encode(array.array("f", vector)).decode() for vector in vectors]
        data = [{"object": "embedding", "index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        return {"object": "list", "model": asked["model"], "data": data, "usage": {"total_tokens": len(texts)}}


class Shop(Server):
    """Each product is a price and some sections, each about a chunk long."""

    def __init__(self, random, one_at_a_time=True):
        self.random, self.products = random, {}
        super().__init__(self.answer, one_at_a_time)

    def word(self):
        return "".join(self.random.choice("bdfklmnprstv") + self.random.choice("aeiou") for _ in range(3))

    def section(self):
        sentences = (" ".join(self.word() for _ in range(12)).capitalize() + "." for _ in range(12))
        return f"<h2>{self.word()}</h2><p>{' '.join(sentences)}</p>"

    def add(self, name=None, price=None, sections=3):
        name = name or self.word()
        price = price or self.random.randint(500, 9999) / 100
        self.products[name] = {"price": price, "sections": [self.section() for _ in range(sections)]}
        return name

    def rewrite(self, name):
        sections = self.products[name]["sections"]
        sections[self.random.randrange(len(sections))] = self.section()

    def address(self, name):
        return f"{self.url}/{name}"

    def answer(self, request):
        if not request.path:
            links = "".join(f'<li><a href="/{name}">{name}</a></li>' for name in self.products)
            return f"<title>Shop</title><main><h1>Shop</h1><p>Everything that we sell.</p><ul>{links}</ul></main>"
        name = "/".join(request.path)
        if name not in self.products:
            raise Refused(404, "<h1>Not found</h1>")
        product = self.products[name]
        title = product.get("title", name)
        offer = {"@type": "Offer", "price": product["price"], "priceCurrency": "EUR"}
        facts = {"@context": "https://schema.org", "@type": "Product", "name": title, "offers": offer}
        facts |= {"brand": product["brand"]} if "brand" in product else {}
        return (
            f'<html lang="en"><title>{title}</title><script type="application/ld+json">{json.dumps(facts)}</script>'
            f"<main><h1>{title}</h1>{''.join(product['sections'])}</main></html>"
        )


class Index:
    """Edit `model`, `sources`, `sinks` and `tables`; each command first writes them to unstale.toml."""

    def __init__(self, folder, shop, embedder):
        self.folder, self.embedder, self.model, self.sinks = folder, embedder, "words", []
        self.sources = [{"name": "shop", "url": f"{shop.url}/"}]
        self.tables = {}
        folder.mkdir(exist_ok=True)

    def command(self, *args):
        usual = {"[embedder]": {"kind": "openai", "url": f"{self.embedder.url}/v1", "model": self.model}}
        tables = list((usual | self.tables).items())
        tables += [("[[source]]", source) for source in self.sources] + [("[[sink]]", sink) for sink in self.sinks]
        lines = []
        for header, keys in tables:
            lines += [header, *(f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None)]
        (self.folder / "draft").write_text("\n".join(lines) + "\n")
        (self.folder / "draft").rename(self.folder / "unstale.toml")
        return [os.environ["UNSTALE_BIN"], "--dir", str(self.folder), *args]

    @contextlib.contextmanager
    def serving(self):
        """Gives the daemon's origin."""
        origin = f"127.0.0.1:{free_port()}"
        with running(self.command("serve", "--listen", origin), f"http://{origin}/healthz", self.folder / "serve.log"):
            yield f"http://{origin}"

    def start(self, *args):
        command = self.command(*args)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)
        return self.process

    def run(self, *args, status=0):
        """Standard output and standard error."""
        out, err = self.start(*args).communicate(timeout=240)
        assert self.process.returncode == status, f"{args} exited {self.process.returncode}:\n{out}{err}"
        return out, err

    def says(self, *args, status=0):
        return "".join(self.run(*args, status=status))

    def json(self, *args, status=0):
        return json.loads(self.run(*args, "--json", status=status)[0])

    def export(self):
        return [json.loads(line) for line in self.run("export")[0].splitlines()]
