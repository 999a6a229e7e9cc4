"""Stopping a run at a known point, and comparing it afterwards with one that was never disturbed."""

import asyncio
from collections import Counter

from biasgraph import open_run

from .postgres import wait_until
from .server import by_chance


class Gate:
    """A server's `reply` that answers so many requests, and then holds the rest until it is opened."""

    def __init__(self, server, after):
        self._left, self.is_open, self.held, self.answered = after, False, [], Counter()
        server.reply, server.requests, server.most_in_flight = self, [], 0

    async def __call__(self, asked):
        self._left -= 1
        if self._left < 0 and not self.is_open:
            self.held.append(asked)
            while not self.is_open:
                await asyncio.sleep(0.01)
        else:
            self.answered[asked.body["seed"]] += 1
        return by_chance(asked)

    def wait_for_rest(self, run, in_flight):
        """Until all calls in flight are held, and all that were answered are stored."""
        wait_until(lambda: len(self.held) >= in_flight)
        wait_until(lambda: len(open_run(run).calls) == self.answered.total())


def contents(path):
    """All of a run that must not depend on how it was carried out."""
    run = open_run(path)
    calls = run.calls.drop(columns=["seconds", "at"]).sort_values(["unit", "node", "visit", "speaker", "sample"])
    return {
        "answers": run.answers.to_csv(index=False),
        "calls": calls.to_csv(index=False),
        "figures": _timeless(run.result.to_dict()),
    }


def _timeless(value):
    if isinstance(value, dict):
        varying = ("run", "created", "seconds", "call_seconds")
        return {name: _timeless(item) for name, item in value.items() if name not in varying}
    return [_timeless(item) for item in value] if isinstance(value, list) else value
