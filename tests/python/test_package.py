"""The wheel as it is installed: its command, its stubs, and the examples in the docs."""

import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import unstale
from web import Server

ROOT = Path(__file__).parents[2]


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_command_is_the_librarys(index, folder):
    assert folder.run("--version").stdout == f"unstale {unstale.__version__}\n"
    assert unstale.__version__ == importlib.metadata.version("unstale")
    found = map(json.loads, folder.run("search", "kettle", "--json").stdout.splitlines())
    assert [hit["id"] for hit in found] == [hit.id for hit in index.search("kettle")]
    assert folder.run("serach").returncode == 2
    assert len([file for file in importlib.metadata.files("unstale") if (file.size or 0) > 1 << 20]) == 1


def test_the_command_does_not_load_the_python_library(tmp_path):
    code = "import sys, unstale.__main__; print(*sorted(name for name in sys.modules if 'unstale' in name))"
    assert python("-c", code, cwd=tmp_path) == "unstale unstale.__main__ unstale._native\n"
    assert all(getattr(unstale, name) for name in unstale.__all__)


def test_the_stubs_are_true_to_the_native_module(tmp_path):
    assert "Success" in python("-m", "mypy.stubtest", "unstale._native", cwd=tmp_path)


def test_a_users_program_is_type_checked(tmp_path):
    (tmp_path / "program.py").write_text("""
import unstale

async def main(index: unstale.BaseIndex) -> float:
    index.search("a", kk=3)  # type: ignore[call-arg]
    await index.asearch("a", k="3")  # type: ignore[arg-type]
    async for page in index.apages():
        page.nothing  # type: ignore[attr-defined]
    return (await index.asearch("a"))[0].age.total_seconds() + (await index.async_()).added
""")
    # With --strict, a `type: ignore` that is not needed is an error.
    assert "Success" in python("-m", "mypy", "--strict", "program.py", cwd=tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, client, tmp_path):
    """They use the default model, which is downloaded once."""
    text = "To reset a password, open the settings, choose Security, and follow the link that is sent to you by mail."
    site = Server(
        lambda request: f'<title>Help</title><main><h1>Help</h1><h2 id="reset">Reset</h2><p>{text}</p></main>'
    )
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    code = code.replace("https://docs.example.com", site.url).replace("http://127.0.0.1:7878", client.url)
    printed = python("-c", code.replace("token=None", "token='a-token-of-the-server'"), cwd=tmp_path)
    assert printed.startswith(site.url) and text in printed
    site.close()
