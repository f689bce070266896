"""Progress shows in a real notebook kernel and on a real terminal, and is then taken away."""

import os
import pty
import subprocess
import sys

from jupyter_client.manager import KernelManager

CODE = "import unstale; unstale.Index({folder!r}, config='embedder.kind = \"none\"').add({url!r}, name='slow').added"


def test_a_notebook_gets_one_output_that_is_updated(tmp_path, stalled):
    outputs = []

    def on_output(message):
        if "data" in message["content"]:
            outputs.append((message["msg_type"], message["content"]["data"]))
            if "slow: 2 of 3 pages" in message["content"]["data"]["text/plain"]:
                stalled.released.set()

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    manager.start_kernel()
    kernel = manager.client()
    try:
        kernel.start_channels()
        kernel.wait_for_ready(90)
        code = CODE.format(folder=str(tmp_path), url=stalled.url)
        kernel.execute_interactive(code, output_hook=on_output, timeout=90)
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    first, *updates, result = outputs
    assert first[0] == "display_data" and "<progress" in first[1]["text/html"]
    assert {kind for kind, _ in updates} == {"update_display_data"} and updates[-1][1]["text/html"] == ""
    assert result == ("execute_result", {"text/plain": "3"})


def test_a_terminal_gets_one_line(tmp_path, stalled):
    terminal, its_end = pty.openpty()
    code = CODE.format(folder=str(tmp_path), url=stalled.url) + "; import sys; print('end', file=sys.stderr)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=its_end):
        os.close(its_end)
        shown = ""
        while "end" not in shown:
            shown += os.read(terminal, 1024).decode()
            if "slow: 2 of 3 pages" in shown:
                stalled.released.set()
    os.close(terminal)
    drawn = shown.partition("end")[0]
    assert "\n" not in drawn and drawn.split("\r")[-2].isspace()
