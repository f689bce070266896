"""The files in deploy/ under the conditions that cron and a container give them."""

import ctypes
import errno
import os
import platform
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
CLONE_NEWUSER = 0x10000000
# The numbers of clone, unshare and clone3.
SYSTEM_CALLS = {"x86_64": (56, 272, 435), "aarch64": (220, 97, 435)}


def test_the_crontab_finds_unstale_where_it_is_installed(index, tmp_path):
    """Cron gives a job only the variables that the table sets, over a PATH of its own."""
    installed = tmp_path / "bin"
    installed.mkdir()
    (installed / "unstale").symlink_to(index.command()[0])
    table = (DEPLOY / "crontab").read_text().replace("/usr/local/bin", str(installed))
    *variables, job = (line for line in table.splitlines() if not line.startswith("#"))
    environment = {"PATH": "/usr/bin:/bin"} | dict(line.split("=", 1) for line in variables)
    command = job.split(maxsplit=5)[5].replace("/srv/index", str(index.folder))
    done = subprocess.run(["/bin/sh", "-c", command], env=environment, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("", "") and index.export()


def forbid_user_namespaces():
    """Gives this process the part of Docker's default seccomp profile that matters to Chromium."""
    clone, unshare, clone3 = SYSTEM_CALLS[platform.machine()]
    load, if_equal, if_set, finish, allow, fail = 0x20, 0x15, 0x45, 0x06, 0x7FFF0000, 0x50000
    number, first_argument = 0, 16
    program = [
        (load, 0, 0, number),
        (if_equal, 0, 1, clone3),
        (finish, 0, 0, fail | errno.ENOSYS),
        (if_equal, 1, 0, clone),
        (if_equal, 0, 3, unshare),
        (load, 0, 0, first_argument),
        (if_set, 0, 1, CLONE_NEWUSER),
        (finish, 0, 0, fail | errno.EPERM),
        (finish, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    prctl, no_new_privileges, seccomp, as_filter = ctypes.CDLL(None).prctl, 38, 22, 2
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(seccomp, as_filter, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0) == 0


def test_chromium_renders_with_the_images_flags_where_user_namespaces_are_forbidden():
    launcher = Path("/usr/bin/chromium")
    if not Path("/etc/chromium.d").is_dir() or platform.machine() not in SYSTEM_CALLS:
        pytest.skip("it needs Debian's chromium")
    flags = re.search(r"COPY deploy/(\S+) /etc/chromium.d/", (DEPLOY / "Dockerfile").read_text())[1]
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        settings = Path(home, "chromium.d")
        settings.mkdir()
        (settings / "unstale").write_text((DEPLOY / flags).read_text())
        script = launcher.read_text().replace("/etc/chromium.d", str(settings))
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        page = "data:text/html,<script>document.write(6 * 7)</script>"
        done = subprocess.run(
            ["/bin/sh", "-c", script, launcher, "--headless", "--disable-gpu", offline, "--dump-dom", page],
            env={"PATH": "/usr/bin:/bin", "HOME": home},
            user="nobody" if os.geteuid() == 0 else None,
            preexec_fn=forbid_user_namespaces,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert "42" in done.stdout, done.stderr
