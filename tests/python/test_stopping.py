"""Ctrl-C, cancellation and forks stop or refuse work, and lose nothing."""

import asyncio
import signal
import subprocess
import sys
import threading

import pytest
import unstale
from world import until

NO_VECTORS = '[embedder]\nkind = "none"\n'


def script(code, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], text=True, **pipes)


def indexed(index):
    return len(list(index.pages(state="indexed")))


@pytest.fixture
def slow(tmp_path, stalled):
    """An index of the stalled site, which has not been synced."""
    (tmp_path / "unstale.toml").write_text(f'{NO_VECTORS}[[source]]\nname = "slow"\nurl = "{stalled.url}/"')
    with unstale.Index(tmp_path) as index:
        yield index


def finishes(index, stalled):
    """Whether a sync gets the lease at once, and ends with all three pages."""
    notices = []
    index.observe(lambda event: event.kind == "notice" and notices.append(event.detail))
    stalled.released.set()
    return index.sync().pages == 3 and index.verify().ok and notices == []


def test_ctrl_c_stops_a_sync_and_keeps_what_was_committed(slow, stalled):
    code = """
import signal, sys, unstale
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
index = unstale.Index(sys.argv[1])
try:
    index.sync()
except KeyboardInterrupt:
    print(len(index.search("things", group_by="url")), flush=True)
    input()
"""
    with script(code, slow.folder) as process:
        until("two pages are committed", lambda: stalled.reached.is_set() and indexed(slow) == 2)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "2\n"
        assert finishes(slow, stalled)
        assert process.communicate("\n") == ("", "")


def test_ctrl_c_stops_the_command(slow, stalled):
    command = [sys.executable, "-m", "unstale", "--dir", slow.folder, "sync"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert stalled.reached.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().startswith("note: interrupted") and process.wait() == 130


async def test_cancelling_a_task_stops_its_sync(slow, stalled):
    task = asyncio.create_task(slow.async_())
    # The site is served by a thread of this process, so it is reached only if the sync has released the GIL.
    assert await asyncio.to_thread(stalled.reached.wait, 60)
    assert (await slow.astatus()).sources[0].name == "slow"
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert finishes(slow, stalled)


async def test_cancelling_a_task_ends_its_request(stalled):
    task = asyncio.create_task(unstale.Client(f"{stalled.url}/last", timeout=None).astatus())
    assert await asyncio.to_thread(stalled.reached.wait, 60)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_twins_give_the_same_results_and_call_back_on_the_loop(either):
    threads = set()
    answer = await either.aask("kettle price", on_text=lambda _: threads.add(threading.current_thread()))
    assert threads == {threading.current_thread()} and answer.answer == either.ask("kettle price").answer
    found = await asyncio.gather(*(either.asearch("kettle", k=k) for k in range(1, 9)))
    assert [len(hits) for hits in found] == list(range(1, 9))
    assert [page.url async for page in either.apages()] == [page.url for page in either.pages()]
    with pytest.raises(unstale.UsageError):
        await either.asearch("")


def test_an_observers_exception_stops_the_call(slow, stalled):
    errors = [ZeroDivisionError()]

    def observer(event):
        if errors:
            raise errors.pop()

    slow.observe(observer)
    with pytest.raises(ZeroDivisionError):
        slow.sync()
    assert finishes(slow, stalled)


def test_a_program_may_end_while_a_thread_works(slow, stalled):
    code = """
import sys, threading, unstale
threading.Thread(target=unstale.Index(sys.argv[1]).keep_fresh, daemon=True).start()
input()
"""
    with script(code, slow.folder) as process:
        assert stalled.reached.wait(60)
        assert process.communicate("\n", 60) == ("", "") and process.returncode == 0
    assert finishes(slow, stalled)


def test_a_fork_works_before_the_first_use_and_is_refused_after_it(folder, client):
    code = """
import os, sys, unstale, warnings
warnings.simplefilter("ignore")

def in_child(work):
    if (child := os.fork()) == 0:
        try:
            print(len(work()))
        except unstale.UsageError as error:
            print(str(error).split(",")[0])
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

in_child(lambda: unstale.Index(sys.argv[1]).search("kettle", k=1))
with unstale.Index(sys.argv[1]) as index:
    in_child(lambda: index.search("kettle"))
    in_child(lambda: unstale.Index(sys.argv[1]))
    in_child(lambda: unstale.Client(sys.argv[2], "a-token-of-the-server").search("kettle", k=2))
    print(index.sync().problems, index.verify().ok)
"""
    out, err = script(code, folder.path, client.url).communicate(timeout=120)
    refusal = "this process was forked from one that had already used unstale"
    assert (out.splitlines(), err) == (["1", refusal, refusal, "2", "[] True"], "")


def test_a_child_that_was_forked_during_a_sync_keeps_no_lease(slow, stalled):
    code = """
import os, sys, threading, unstale
sync = threading.Thread(target=unstale.Index(sys.argv[1]).sync)
sync.start()
input()
if os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print("forked", flush=True)
sync.join()
print("synced", flush=True)
os.wait()
"""
    with script(code, slow.folder) as process:
        assert stalled.reached.wait(60)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "forked\n"
        stalled.released.set()
        assert process.stdout.readline() == "synced\n"
        assert finishes(slow, stalled)
