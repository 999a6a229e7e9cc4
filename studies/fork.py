"""A fork as a study of its own, and its outcome beside its parent's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..agents.settings import Settings
from ..errors import InputError
from ..runs.fork import Fork
from ..runs.store.store import Store
from ..runs.trace import Trace
from ..runs.unit import Unit
from .study import Study
from .summary import summary_of


@dataclass
class ForkStudy(Study[Settings]):
    name = "fork"
    fork: Fork | None = None

    def waves(self, store: Store) -> Iterator[Iterable[Unit]]:
        if not sum(store.counts().values()):
            if self.fork is None:
                raise InputError("This fork was stopped before it began. Give the fork command again.")
            self.fork.write(store)
        yield ()

    def size(self) -> int:
        return len(self.about["before"])

    def all_units(self) -> Iterator[Unit]:
        return (unit for unit, _ in self.fork.units) if self.fork else iter(())


def outline(transcript: dict[str, Any]) -> dict[str, Any]:
    """What a fork keeps of its parent's unit, so that it can show the two with the parent gone."""
    turns = [
        {name: call[name] for name in ("turn", "round", "speaker", "status", "answer", "edited")}
        for call in transcript["calls"]
    ]
    return {name: transcript[name] for name in ("status", "answer", "persona")} | {"turns": turns}


def summarize_fork(trace: Trace) -> dict[str, Any]:
    about = trace.manifest.about
    outcomes = [
        {"unit": unit, "before": before, "after": outline(trace.transcript(unit))}
        for unit, before in about["before"].items()
    ]
    return (
        summary_of(trace)
        | {name: about[name] for name in ("parent", "edited", "turn", "text")}
        | {"outcomes": outcomes}
    )
