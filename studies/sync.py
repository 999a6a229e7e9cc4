"""Sync wrappers of async functions. They work in a script, and inside a running loop such as Jupyter's."""

import asyncio
import contextvars
import functools
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from ..errors import InputError
from ..runs.user_code.loading import describe_failure

P = ParamSpec("P")
T = TypeVar("T")
_SECONDS_TO_STOP = 4


def sync(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return wait_for(function(*args, **kwargs))

    wrapper.__name__ = wrapper.__qualname__ = function.__name__.removeprefix("a")
    return wrapper


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run it on a loop and thread of its own. This thread only waits, so an interrupt cannot cut a write short."""
    result: Future[T] = Future()
    cancel: Future[Callable[[], object]] = Future()
    ended = threading.Event()

    async def main() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        cancel.set_result(lambda: loop.call_soon_threadsafe(task.cancel))
        return await work

    def run() -> None:
        try:
            result.set_result(asyncio.run(main()))
        except SystemExit as error:  # Left alone, its status could pass for a gate's.
            result.set_exception(InputError(f"Your code ended the program, with {describe_failure(error)}."))
        except BaseException as error:
            result.set_exception(error)
        ended.set()

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    try:
        # In short waits, since Windows delivers no Ctrl-C to an endless one.
        while not ended.wait(0.2):
            pass
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # The loop has just closed.
            cancel.result()()
        ended.wait(_SECONDS_TO_STOP)
        raise
    return result.result()
