"""Gives each test the installed package's index of a shop: in this process, or behind the wheel's own command."""

import contextlib
import os
import subprocess
import threading

import pytest
import unstale
from shapes import check_shape
from unstale.results import Result
from web import Server
from world import free_port, running

TOKEN = "a-token-of-the-server"


def pytest_configure(config):
    # LangChain's standard tests have no mark of their own.
    config.option.asyncio_mode = "auto"


@pytest.fixture(autouse=True)
def typed_replies(monkeypatch):
    """Holds every result of every test to its type, so that a new key of the JSON cannot be forgotten."""
    build = Result._from_json.__func__

    def checked(cls, values):
        result = build(cls, values)
        check_shape(result)
        return result

    monkeypatch.setattr(Result, "_from_json", classmethod(checked))


class Folder:
    def __init__(self, path, shop, embedder):
        self.path, self.config = path, path / "unstale.toml"
        path.mkdir()
        self.config.write_text(
            f'[embedder]\nkind = "openai"\nurl = "{embedder.url}/v1"\nmodel = "words"\n'
            f'[server]\ntoken = "{TOKEN}"\n'
            f'[[source]]\nname = "shop"\nurl = "{shop.url}/"\n'
            '[[source]]\nname = "pushed"\nmode = "append"\n'
        )

    def append(self, toml):
        self.config.write_text(f"{self.config.read_text()}\n{toml}\n")

    def command(self, *arguments):
        return [os.environ["UNSTALE_BIN"], "--dir", str(self.path), *arguments]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=120)

    @contextlib.contextmanager
    def serving(self, *flags):
        address = f"127.0.0.1:{free_port()}"
        command = self.command("serve", "--listen", address, *flags)
        with running(command, f"http://{address}/healthz", self.path / "serve.log"):
            yield unstale.Client(f"http://{address}", token=TOKEN)


@pytest.fixture
def folder(tmp_path, shop, embedder):
    shop.add("kettle", price=49)
    return Folder(tmp_path / "index", shop, embedder)


@pytest.fixture
def index(folder):
    with unstale.Index(folder.path) as index:
        assert index.sync().problems == []
        yield index


@pytest.fixture
def client(folder, index):
    with folder.serving("--allow-add") as client:
        yield client


@pytest.fixture(params=["index", "client"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def stalled():
    """A site whose last page is not answered until `released` is set. `reached` is set once that page is asked for."""
    reached, released = threading.Event(), threading.Event()

    def answer(request):
        name = "/".join(request.path)
        if request.path[:1] == ["last"]:
            reached.set()
            released.wait()
        following = {"": "second", "second": "last"}.get(name, "")
        words = f"The page {name or 'first'} tells of {name or 'first'} things at some length. " * 5
        return f'<title>{name}</title><main><h1>Page {name}</h1><p>{words}</p><a href="/{following}">On</a></main>'

    site = Server(answer)
    site.reached, site.released = reached, released
    yield site
    released.set()
    site.close()
