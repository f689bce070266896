#!/usr/bin/env python3
"""The CPU time of a cold `cargo build --release`, against that of another commit. Usage: build.py COMMIT"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from rig import ROOT, Cost, metered, scratch


def cold_build(commit: str, folder: Path) -> Cost:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", "--detach", commit], check=True)
    cargo, manifest = shutil.which("cargo") or "cargo", f"--manifest-path={folder}/Cargo.toml"
    subprocess.run([cargo, "fetch", "--quiet", "--locked", manifest], check=True)
    target = {"CARGO_TARGET_DIR": str(folder / "target")}
    cost = metered(cargo, "build", "--release", "--locked", manifest, env=os.environ | target)
    print(f"{commit}: {cost}, and a binary of {(folder / 'target/release/unstale').stat().st_size / 1e6:.0f} MB")
    return cost


def main() -> None:
    with scratch() as folder:
        ours, theirs = cold_build("HEAD", folder / "ours"), cold_build(sys.argv[1], folder / "theirs")
    print(f"{ours.cpu / theirs.cpu:.2f} of the CPU time, and {ours.seconds / theirs.seconds:.2f} of the time")


if __name__ == "__main__":
    main()
