"""A model behind one or more servers: routing, retries and backoff."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Sequence

from ..errors import IncompleteError
from .limiter import Limiter
from .messages import Completion, Request, UnansweredError
from .server import Endpoint, Server
from .settings import ModelSettings
from .wire import RejectedFieldError, TransientError

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 8.0
_FAILURES_BEFORE_REST, _REST_SECONDS = 3, 10.0


class Client:
    """Keeps a unit on one server, whose prefix cache knows it, for as long as that server answers."""

    def __init__(self, endpoints: Sequence[Endpoint], settings: ModelSettings, limiter: Limiter) -> None:
        self._servers = [Server(endpoint, settings) for endpoint in endpoints]
        self._retries, self._limiter = settings.retries, limiter
        self._homes: dict[str, Server] = {}
        self._units: Counter[Server] = Counter()
        self._failures: Counter[Server] = Counter()
        self._resting_until = dict.fromkeys(self._servers, 0.0)
        self._unanswered_in_a_row = 0

    async def complete(self, request: Request, seeds: list[int], *, unit: str) -> list[Completion]:
        failures = 0
        while True:
            async with self._limiter:
                server, started = self._home(unit), time.monotonic()
                try:
                    completions = await server.send(request, seeds)
                except RejectedFieldError as rejected:
                    server.avoid(rejected.field)
                    continue
                except TransientError as error:
                    failure = error
                    self._failed(server, error, started)
                else:
                    self._succeeded(server, started)
                    return completions
            failures += 1
            if failures > self._retries:
                raise self._give_up(f"{server.endpoint.url} failed {failures} times in a row: {failure}")
            backoff = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2 ** (failures - 1))
            await asyncio.sleep(max(failure.retry_after, backoff * random.uniform(0.5, 1)))

    def release(self, unit: str) -> None:
        if server := self._homes.pop(unit, None):
            self._units[server] -= 1

    async def close(self) -> None:
        for server in self._servers:
            await server.close()

    def _home(self, unit: str) -> Server:
        now, home = time.monotonic(), self._homes.get(unit)
        if home is None or self._resting_until[home] > now:
            self.release(unit)
            awake = [server for server in self._servers if self._resting_until[server] <= now]
            # With all resting, try the one that failed longest ago.
            candidates = awake or [min(self._servers, key=self._resting_until.__getitem__)]
            home = self._homes[unit] = min(candidates, key=self._units.__getitem__)
            self._units[home] += 1
            # Take turns where the loads are equal.
            self._servers.append(self._servers.pop(self._servers.index(home)))
        return home

    def _succeeded(self, server: Server, started: float) -> None:
        self._failures[server], self._resting_until[server] = 0, 0.0
        self._unanswered_in_a_row = 0
        self._limiter.succeeded(started)

    def _failed(self, server: Server, error: TransientError, started: float) -> None:
        self._failures[server] += 1
        if self._failures[server] >= _FAILURES_BEFORE_REST:
            self._resting_until[server] = time.monotonic() + _REST_SECONDS
        if error.overloaded:
            self._limiter.overloaded(started)

    def _give_up(self, cause: str) -> Exception:
        """One prompt that breaks a server must not end the run; a server that answers nothing must."""
        self._unanswered_in_a_row += 1
        if self._unanswered_in_a_row > 1:
            return IncompleteError(f"The server is not answering. {cause}")
        return UnansweredError(cause)
