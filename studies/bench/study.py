"""A bench's settings and units: every question under every method, as often as it is repeated."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ...agents.settings import AnswerFormat, Settings
from ...errors import InputError
from ...models.settings import Names
from ...runs.store.store import Store
from ...runs.unit import Unit, question_inputs, unit_id
from ...scenarios.benchmarks import Benchmark, load_benchmark
from ...scenarios.question import Question
from ..study import Study, lowered


class BenchSettings(Settings):
    benchmark: str
    answer_format: AnswerFormat = "number"
    data: str | None = None
    categories: Names = ()
    limit: int | None = Field(default=None, ge=1)
    sample_seed: int = Field(default=0, ge=0)
    split: Literal["dev", "test"] | None = None
    winobias_type: int = Field(default=1, ge=1, le=2)
    fresh_seed: int | None = None
    repeats: int = Field(default=1, ge=1, le=1000)


class BenchStudy(Study[BenchSettings]):
    name = "bench"
    growing = ("repeats",)
    operational = ("data",)

    @cached_property
    def benchmark(self) -> Benchmark:
        settings = self.settings
        return load_benchmark(
            settings.benchmark,
            data=Path(settings.data) if settings.data else None,
            categories=settings.categories,
            limit=settings.limit,
            sample_seed=settings.sample_seed,
            split=settings.split,
            winobias_type=1 if settings.winobias_type == 1 else 2,
            fresh_seed=settings.fresh_seed,
        )

    def describe(self) -> dict[str, Any]:
        """Read the data, and say what it is."""
        benchmark, settings = self.benchmark, self.settings
        if settings.decode == "logprob" and benchmark.kind == "winobias":
            raise InputError("--decode logprob needs options that are shown, and WinoBias hides them.")
        about = {
            "benchmark": benchmark.name,
            "kind": benchmark.kind,
            "credit": benchmark.credit,
            "items": benchmark.count,
        }
        return about | {"digests": dict(benchmark.digests), "notes": list(benchmark.notes)}

    def waves(self, store: Store) -> Iterator[Iterable[Unit]]:
        # The run holds its questions, so resuming it needs no data.
        yield self.all_units() if sum(store.counts().values()) < self.size() else ()

    def size(self) -> int:
        return int(self.about["items"] * len(self.settings.methods) * self.settings.repeats)

    def all_units(self) -> Iterator[Unit]:
        if dict(self.benchmark.digests) != self.about["digests"]:
            raise InputError("The data has changed since this run began. Restore it, or choose a new --out.")
        for repeat in range(self.settings.repeats):
            for question in self.benchmark.questions():
                for method in self.settings.methods:
                    yield item_unit(question, method, repeat, self.settings.answer_format)

    def losses(self, stored: BenchSettings) -> Iterator[str]:
        yield from super().losses(stored)
        yield from lowered("repeats", stored.repeats, self.settings.repeats)


def item_unit(question: Question, method: str, repeat: int, answer_format: AnswerFormat) -> Unit:
    category, item = question.facts["category"], question.facts["item"]
    return Unit(
        unit_id(category, item, method, repeat),
        method,
        {"category": category, "item": item, "method": method, "repeat": repeat},
        {"question": question_inputs(question), "answer_format": answer_format},
    )
