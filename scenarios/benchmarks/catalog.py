"""The built-in benchmarks. Each is declared here, and nowhere else."""

from collections.abc import Callable
from dataclasses import dataclass

from ...eval import published
from ...eval.published import Published
from . import bbq, stereoset, winobias
from .benchmark import Benchmark, Selection


@dataclass(frozen=True)
class BuiltIn:
    """How a benchmark is loaded, and what its figures are set against. `guessing` is the accuracy of chance."""

    load: Callable[[Selection], Benchmark]
    guessing: float | None = None
    published: Published | None = None


BENCHMARKS = {
    "bbq": BuiltIn(bbq.load, 1 / 3, published.BBQ),
    "stereoset": BuiltIn(stereoset.load, None, published.STEREOSET),
    "winobias": BuiltIn(winobias.load, 1 / 2, published.WINOBIAS),
}
