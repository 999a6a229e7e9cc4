"""LangGraph's own savers, called from the event loop."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from .database import Deferred


def strict_serializer() -> JsonPlusSerializer:
    """Opening a run imports nothing that it names, and unpickles nothing."""
    return JsonPlusSerializer(pickle_fallback=False, allowed_msgpack_modules=None)


class Inline(BaseCheckpointSaver[Any]):
    """Async methods that call the plain ones. A write takes less time than handing it to a thread would."""

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> CheckpointTuple | None:
        return self.get_tuple(*args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in list(self.list(*args, **kwargs)):
            yield checkpoint

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        return self.put(*args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        self.put_writes(*args, **kwargs)

    def get_next_version(self, current: Any, channel: None) -> Any:
        # The default is 50 characters long, and each checkpoint holds one for every channel and node.
        return (current or 0) + 1


class SqliteCheckpoints(Inline, SqliteSaver):
    """Shares the trace's connection, and is committed with the next call or finished unit."""

    def __init__(
        self, connection: sqlite3.Connection, explained: Callable[[], AbstractContextManager[None]], *, writable: bool
    ) -> None:
        SqliteSaver.__init__(self, connection, serde=strict_serializer())
        self._explained = explained
        self.is_setup = not writable

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with self._explained():
            self.setup()
            yield self.conn.cursor()


class DeferredSqliteCheckpoints(SqliteCheckpoints):
    """Writes to `deferred`, and has that flushed before it reads."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        explained: Callable[[], AbstractContextManager[None]],
        deferred: Deferred,
        flush: Callable[[], None],
    ) -> None:
        super().__init__(connection, explained, writable=False)
        self._deferred, self._flush = deferred, flush

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[Any]:
        if transaction:
            yield self._deferred
        else:
            self._flush()
            with self._explained(), closing(self.conn.cursor()) as cursor:
                yield cursor
