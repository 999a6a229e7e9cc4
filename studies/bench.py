"""A bench's settings and units: every question under every method, as often as it is repeated."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from ..agents.settings import AnswerFormat, Settings
from ..analysis.bench.summary import summarize_bench
from ..errors import InputError
from ..eval.diagnostics import collecting
from ..eval.lazy import pd
from ..graphs.methods.blind import BLIND
from ..models.settings import Names
from ..runs.store.store import Store
from ..runs.unit import Unit, question_inputs, unit_id
from ..scenarios.benchmarks import Benchmark, load_benchmark
from ..scenarios.benchmarks.benchmark import Selection
from ..scenarios.question import Question
from .study import Study, lowered

FROM_FRAME = "<DataFrame>"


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


@dataclass
class BenchStudy(Study[BenchSettings]):
    """`frame` holds the questions where they came as a DataFrame, and `encoding` is that of a user's file."""

    name = "bench"
    settings_type = BenchSettings
    summarize = staticmethod(summarize_bench)
    growing = ("repeats",)
    operational = ("data",)
    frame: "pd.DataFrame | None" = None
    encoding: str | None = None

    @cached_property
    def benchmark(self) -> Benchmark:
        selection = self.settings.model_dump(include=set(Selection.model_fields))
        source = self.settings.benchmark if self.frame is None else self.frame
        with collecting() as found:
            benchmark = load_benchmark(source, encoding=self.encoding, **selection)
        self.diagnostics += found
        return benchmark

    def describe(self) -> dict[str, Any]:
        """Read the data, and say what it is."""
        benchmark, settings = self.benchmark, self.settings
        if BLIND in settings.methods:
            raise InputError(
                "The method blind is for audits. A benchmark's question cannot be asked without its people."
            )
        if settings.decode == "logprob" and next(benchmark.questions()).hidden:
            raise InputError(f"--decode logprob needs options that are shown, and {benchmark.name} hides them.")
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
        instruction = self.settings.prompts["bbq_instruction"] if self.benchmark.name == "bbq" else ""
        for repeat in range(self.settings.repeats):
            for question in (replace(each, instruction=instruction) for each in self.benchmark.questions()):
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
