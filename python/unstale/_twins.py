"""Makes the `async` twin of a blocking method.

A twin runs the method on a thread of its own, which holds the GIL only between slices of work. The method learns from
`caller` that it was cancelled, and where its callbacks belong.
"""

import asyncio
import contextlib
import contextvars
import functools
import itertools
import keyword
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# An async iterator takes this many items on each visit to a thread.
ITEMS_AT_ONCE = 200


class Caller:
    """The task for which a thread works."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.is_cancelled = False
        self.interrupt: Callable[[], None] | None = None
        """Wakes the thread from a wait that would not end soon by itself."""

    def cancel(self) -> None:
        self.is_cancelled = True
        if interrupt := self.interrupt:
            interrupt()


caller: contextvars.ContextVar[Caller | None] = contextvars.ContextVar("unstale_caller", default=None)


def stop_if_cancelled() -> None:
    task = caller.get()
    if task and task.is_cancelled:
        raise asyncio.CancelledError


def call_back(callback: Callable[[T], object], value: T) -> None:
    """Calls a user's function in the thread that the user called from. Its exception ends the call."""
    task = caller.get()
    if task is None:
        callback(value)
        return

    async def on_the_loop() -> None:
        caller.set(None)
        callback(value)

    asyncio.run_coroutine_threadsafe(on_the_loop(), task.loop).result()


async def in_thread(work: Callable[[], T]) -> T:
    """Returns the result of `work`. If the task is cancelled, the work has stopped by the time that is raised."""
    task = Caller()
    ended: asyncio.Future[T] = task.loop.create_future()

    def run() -> None:
        caller.set(task)
        try:
            report = functools.partial(ended.set_result, work())
        except BaseException as error:
            report = functools.partial(ended.set_exception, error)
        # The loop may have been closed meanwhile, and then nobody waits.
        with contextlib.suppress(RuntimeError):
            task.loop.call_soon_threadsafe(report)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="unstale", daemon=True).start()
    try:
        await asyncio.wait([ended])
    except asyncio.CancelledError:
        task.cancel()
        # Whatever the work ends in is of no interest now, and asyncio logs an exception that was never looked at.
        ended.add_done_callback(lambda _: ended.exception())
        await asyncio.wait([ended])
        raise
    return ended.result()


def twin(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(lambda: function(*args, **kwargs))

    _describe(call)
    return call


def iterator_twin(function: Callable[P, Iterator[T]]) -> Callable[P, AsyncIterator[T]]:
    @functools.wraps(function)
    async def iterate(*args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        items = function(*args, **kwargs)
        while batch := await in_thread(lambda: list(itertools.islice(items, ITEMS_AT_ONCE))):
            for item in batch:
                yield item

    _describe(iterate)
    return iterate


def _describe(wrapper: Callable[..., object]) -> None:
    name = wrapper.__name__
    wrapper.__doc__ = f"As `{name}`, without blocking the event loop. Cancelling the task stops the work."
    wrapper.__name__ = f"a{name}_" if keyword.iskeyword(f"a{name}") else f"a{name}"
    wrapper.__qualname__ = wrapper.__qualname__.removesuffix(name) + wrapper.__name__
