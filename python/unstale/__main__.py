"""The `unstale` command, which is also `python -m unstale`."""

import signal
import sys

from ._native import run_command


def main() -> None:
    # The command handles Ctrl-C itself. Until it does, Python's handler would swallow the signal.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    run_command(["unstale", *sys.argv[1:]])


if __name__ == "__main__":
    main()
