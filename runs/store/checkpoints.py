"""LangGraph's own savers, called from the event loop."""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver


def strict_serializer() -> JsonPlusSerializer:
    """Opening a run imports nothing that it names, and unpickles nothing."""
    return JsonPlusSerializer(pickle_fallback=False, allowed_msgpack_modules=None)


class InlineSaver(BaseCheckpointSaver[Any]):
    """Async wrappers of the sync methods. A write takes less time than handing it to a thread would."""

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


class SqliteCheckpoints(InlineSaver, SqliteSaver):
    """Takes its cursors from the run's database, which commits them with the next call or finished unit."""

    def __init__(self, connection: sqlite3.Connection, cursor: Callable[[bool], AbstractContextManager[Any]]) -> None:
        SqliteSaver.__init__(self, connection, serde=strict_serializer())
        self._open_cursor = cursor

    def cursor(self, transaction: bool = True) -> Any:
        return self._open_cursor(transaction)
