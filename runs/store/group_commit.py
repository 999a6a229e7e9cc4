"""Calls that return and units that finish in one turn of the event loop share one commit, which is made in the next."""

import asyncio
from collections.abc import Callable, Sequence

from ..unit import Call, Unit, UnitState
from .calls import CallLog
from .store import Finished, Store


class GroupCommit:
    """After a failed write, it refuses all others: each call is stored against the earlier ones of its unit."""

    def __init__(self, store: Store, on_failure: Callable[[Exception], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self._waiting: list[tuple[Unit, CallLog, Sequence[Call]]] = []
        self._finished: list[Finished] = []
        self._failure: Exception | None = None

    def add(self, unit: Unit, log: CallLog, calls: Sequence[Call]) -> None:
        self._commit_soon()
        self._waiting.append((unit, log, calls))

    async def finish(self, unit: Unit, log: CallLog, state: UnitState) -> None:
        """Return only if the unit's answers, and every call so far, are stored."""
        self._commit_soon()
        self._finished.append((unit, log, state))
        await asyncio.sleep(0)
        if self._failure:
            raise self._failure

    def _commit_soon(self) -> None:
        if self._failure:
            raise self._failure
        if not (self._waiting or self._finished):
            asyncio.get_running_loop().call_soon(self._commit)

    def _commit(self) -> None:
        waiting, finished, self._waiting, self._finished = self._waiting, self._finished, [], []
        try:
            self._store.record_together(waiting, finished)
        except Exception as error:
            self._failure = error
            self._on_failure(error)
