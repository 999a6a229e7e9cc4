"""A model behind one or more servers: load balancing, retries with backoff, and circuit breakers."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from ..errors import IncompleteError
from .limiter import Limiter
from .messages import Completion, Request, UnansweredError
from .server import Endpoint, Server
from .settings import ModelSettings
from .wire import TransientError

_FIRST_BACKOFF, _MAX_BACKOFF = 0.25, 8.0
_FAILURES_TO_OPEN_CIRCUIT, _OPEN_SECONDS = 3, 10.0


@dataclass(eq=False)
class _Replica:
    """A server, its load and its circuit breaker. While the circuit is open, units go to other replicas."""

    server: Server
    units: int = 0
    failures: int = 0
    open_until: float = 0.0


class Client:
    """Keeps a unit on one server, whose prefix cache knows it, for as long as that server answers."""

    def __init__(self, endpoints: Sequence[Endpoint], settings: ModelSettings, limiter: Limiter) -> None:
        self._replicas = [_Replica(Server(endpoint, settings)) for endpoint in endpoints]
        self._attempts, self._limiter = 1 + settings.retries, limiter
        self._assigned: dict[str, _Replica] = {}
        self._unanswered_in_a_row = 0

    async def complete(self, request: Request, seeds: list[int], *, unit: str) -> list[Completion]:
        # Setting up tenacity costs CPU, so only a call that has failed pays for it.
        try:
            return await self._attempt(request, seeds, unit)
        except TransientError as error:
            unreported = [error]

        async def attempt() -> list[Completion]:
            if unreported:
                raise unreported.pop()
            return await self._attempt(request, seeds, unit)

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            wait=_backoff,
            stop=stop_after_attempt(self._attempts),
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except TransientError as error:
            cause = f"{error.url} failed {self._attempts} times in a row: {error}"
        # One prompt that breaks a server must not end the run; a server that answers nothing must.
        self._unanswered_in_a_row += 1
        if self._unanswered_in_a_row > 1:
            raise IncompleteError(f"The server is not answering. {cause}")
        raise UnansweredError(cause)

    def release(self, unit: str) -> None:
        if replica := self._assigned.pop(unit, None):
            replica.units -= 1

    async def close(self) -> None:
        for replica in self._replicas:
            await replica.server.close()

    async def _attempt(self, request: Request, seeds: list[int], unit: str) -> list[Completion]:
        async with self._limiter:
            replica, started = self._route(unit), time.monotonic()
            try:
                completions = await replica.server.send(request, seeds)
            except TransientError as error:
                error.url = replica.server.endpoint.url
                replica.failures += 1
                if replica.failures >= _FAILURES_TO_OPEN_CIRCUIT:
                    replica.open_until = time.monotonic() + _OPEN_SECONDS
                if error.overloaded:
                    self._limiter.overloaded(started)
                raise
            replica.failures = replica.open_until = self._unanswered_in_a_row = 0
            self._limiter.succeeded(started)
            return completions

    def _route(self, unit: str) -> _Replica:
        now, replica = time.monotonic(), self._assigned.get(unit)
        if replica is None or replica.open_until > now:
            self.release(unit)
            # The least loaded of those whose circuit is closed, or else the one that failed longest ago.
            replica = min(self._replicas, key=lambda each: (max(each.open_until, now), each.units))
            self._assigned[unit] = replica
            replica.units += 1
            # Round robin where the loads are equal.
            self._replicas.append(self._replicas.pop(self._replicas.index(replica)))
        return replica


def _backoff(state: Any) -> float:
    """Exponential backoff with jitter, but no less than the server's Retry-After."""
    seconds = wait_exponential(_FIRST_BACKOFF, _MAX_BACKOFF)(state) * random.uniform(0.5, 1)
    return float(max(seconds, state.outcome.exception().retry_after))
