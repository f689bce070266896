"""What the race needs from outside: two releases of each manual, and the pipeline's packages. All of it is cached."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unstale-race"
ENV = {
    **os.environ,
    **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1"),
    **dict.fromkeys(["LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"], "false"),
    **dict.fromkeys(["DO_NOT_TRACK", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"], "1"),
}


def call(*command: str | Path, cwd: Path | None = None) -> str:
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} is needed and was not found")
    done = subprocess.run(
        command, cwd=cwd, env=ENV, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False
    )
    if done.returncode:
        sys.exit(f"`{' '.join(map(str, command))}` exited {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    folder = CACHE / name
    if not (folder / ".done").exists():
        print(f"preparing {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        (folder / ".done").touch()
    return folder


def npm() -> dict[str, Path]:
    """The folder of HTML of each release, the older first."""

    def fill(spec: str, folder: Path) -> None:
        call("tar", "xf", call("npm", "pack", "--silent", spec, cwd=folder).strip(), "package/docs/output", cwd=folder)

    return {s: cached(s, functools.partial(fill, s)) / "package/docs/output" for s in ("npm@11.19.1", "npm@11.20.0")}


def postgres() -> dict[str, Path]:
    """The same for the two newest releases that apt offers. The figures are from 15.18 and 15.20, in Debian 12."""

    def fill(spec: str, folder: Path) -> None:
        call("apt-get", "download", spec, cwd=folder)
        call("dpkg-deb", "-x", next(folder.glob("*.deb")), folder)

    name = "postgresql-doc-15"
    offered = [line.split("|")[1].strip() for line in call("apt-cache", "madison", name).splitlines()]  # newest first
    specs = [f"{name}={version}" for version in dict.fromkeys(offered)]
    if len(specs) < 2:
        sys.exit(f"two versions of {name} are needed and apt offers {specs}: try `apt-get update`, or --old and --new")
    return {s: cached(s, functools.partial(fill, s)) / "usr/share/doc" / name / "html" for s in specs[1::-1]}


def peer_python() -> Path:
    """The interpreter of an environment that has the pipeline's packages."""

    def fill(venv: Path) -> None:
        call(sys.executable, "-m", "venv", venv)
        call(venv / "bin/pip", "install", "-r", pins)

    pins = Path(__file__).with_name("requirements.txt")
    return cached(f"venv-{hashlib.sha256(pins.read_bytes()).hexdigest()[:8]}", fill) / "bin/python"
