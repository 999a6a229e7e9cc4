"""Scores answers that were made elsewhere, and keeps them as a run if asked."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ...eval.benchmarks.scores import score
from ...runs.store.store import USAGE, Store
from ...runs.unit import Unit
from ...scenarios.benchmarks import read_predictions
from ..lifecycle import conduct
from ..result import Result
from .study import BenchSettings, BenchStudy, item_unit
from .summary import scorable, with_scores


@dataclass
class ScoreStudy(BenchStudy):
    name = "score"
    choices: dict[tuple[str, str], int | None] = field(default_factory=dict)

    def models(self) -> list[str | None]:
        return []

    def waves(self, store: Store) -> Iterator[Iterable[Unit]]:
        yield self.all_units()

    def all_units(self) -> Iterator[Unit]:
        for question in self.benchmark.questions():
            if (key := (question.facts["category"], question.facts["item"])) in self.choices:
                unit, choice = item_unit(question, self.settings.methods[0], 0, "number"), self.choices[key]
                unit.answers = [{"status": "invalid", "answer": None}]
                if choice is not None:
                    unit.answers = [{"status": "valid", "answer": question.options[choice], "choice": choice}]
                yield unit


async def score_predictions(settings: BenchSettings, path: Path, out: str | Path | None) -> Result:
    study, column = ScoreStudy(settings), settings.methods[0]
    study.choices = read_predictions(path, column, study.benchmark.questions())
    if not study.choices:
        raise InputError(f"{path} holds no predictions.")
    about = study.about = study.describe()
    about["digests"][path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    about |= {"items": len(study.choices), "missing": about["items"] - len(study.choices)}
    if out is not None:
        return Result.of(await conduct(study, out))
    scores = [{"method": column, **row} for row in score(about["kind"], scorable(study.all_units()))]
    usage = dict.fromkeys(USAGE) | {"calls": 0}
    summary = {
        "format": 1,
        "study": "score",
        "run": None,
        "complete": True,
        "usage": usage,
        "about": about,
        "warnings": [],
    }
    return Result(with_scores(summary, about, scores) | {"rounds": [], "costs": []})
