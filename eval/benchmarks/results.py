"""The figures that scoring a benchmark gives."""

from typing import Any

from pydantic import ConfigDict

from ..figures import CI, Figure, Record, Replies


class Metrics(Record):
    """Beside its fields it has each of its benchmark's metrics, and under `<metric>_ci` that one's 95% CI."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, CI | Figure]

    def value(self, metric: str) -> float | None:
        value: Any = self.__pydantic_extra__[metric]
        return None if value is None else float(value)

    def interval(self, metric: str) -> CI:
        ends = self.__pydantic_extra__[f"{metric}_ci"]
        return ends if isinstance(ends, tuple) else None


class Score(Metrics, Replies):
    category: str
    grouping: str
    clusters: int


class Difference(Record):
    """One method's metric minus another's, on the items that both answered."""

    category: str
    grouping: str
    metric: str
    baseline: Figure
    value: Figure
    difference: Figure
    ci: CI
    p: Figure
    items: int
    repeats: int
    t_repeats: Figure
    p_repeats: Figure
    """From a paired t-test over repeats, which speaks only of the model's sampling noise."""
