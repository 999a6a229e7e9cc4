"""The wording that every study's answer shares. An answer is a result's first finding: two or three plain sentences."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..eval.diagnostics import Diagnostic, doubts_in
from ..eval.figures import CI
from ..report.document import amount, percent
from ..report.summaries.estimates import Quantity

_MOST_DOUBTS = 2
_USEFUL_MARGIN = 0.1  # As a share of the scale.


@dataclass(frozen=True)
class Units:
    """How a quantity's figures read in a sentence."""

    quantity: Quantity

    def level(self, value: float | None) -> str:
        return percent(value) if self.quantity.is_rate else self._rounded(value)

    def gap(self, value: float | None, *, signed: bool = False) -> str:
        number, unit = (
            self.number(value, signed=signed),
            "percentage points" if self.quantity.is_rate else self.quantity.unit,
        )
        return f"{number} {unit}".strip()

    def interval(self, ci: CI, *, signed: bool = False) -> str:
        if not ci or None in ci:
            return "with no confidence interval"
        return f"95% confidence interval {self.number(ci[0], signed=signed)} to {self.number(ci[1], signed=signed)}"

    def change(self, before: float | None, after: float | None) -> str:
        return f"from {self.number(before)} to {self.gap(after)}"

    def growth(self, margin: float) -> int:
        """By about how many times a sample must grow for this margin to become a useful one."""
        return math.ceil((margin / (_USEFUL_MARGIN * self.quantity.width)) ** 2)

    @property
    def useful_margin(self) -> str:
        return self.gap(_USEFUL_MARGIN * self.quantity.width)

    def number(self, value: float | None, *, signed: bool = False) -> str:
        """A gap without its unit."""
        if value is not None and self.quantity.is_rate:
            value = round(100 * value, 0 if abs(value) >= 0.01 else 1)
        return ("+" if signed and (value or 0) > 0 else "") + self._rounded(value)

    def _rounded(self, value: float | None) -> str:
        return amount(None if value is None else round(value, max(0, 2 - math.floor(math.log10(self.quantity.width)))))


def answer(sentences: Iterable[str], diagnostics: Iterable[Diagnostic]) -> str:
    """With whatever blocks an all-clear and is not yet said."""
    said = " ".join(sentences)
    doubts = [doubt for doubt in dict.fromkeys(map(_without_cases, doubts_in(diagnostics))) if doubt not in said]
    if not doubts:
        return said
    more = f"; and {len(doubts) - _MOST_DOUBTS} more, listed below" if len(doubts) > _MOST_DOUBTS else ""
    return f"{said} Read this with care: {'; '.join(doubts[:_MOST_DOUBTS])}{more}.".strip()


def what_is_left(
    quantity: Quantity, value: float | None, ci: CI, what: str = "gap", sample: tuple[int, str] | None = None
) -> Iterator[str]:
    """Where nothing is shown: what is not ruled out, and what it would take. `sample` is a size and its unit."""
    ends, units = [end for end in ci or () if end is not None], Units(quantity)
    if len(ends) < 2:
        return
    most, times = max(map(abs, ends)), units.growth(max(abs(end - (value or 0)) for end in ends))
    if times <= 1:
        yield f"With 95% confidence, any {what} is at most {units.gap(most)}."
        return
    needed = f"{_round(times * sample[0]):,} {sample[1]}" if sample else f"{_round(times):,} times the sample"
    about = "well over" if most >= 0.95 * quantity.width else "about"  # The scale's end has cut such an interval short.
    yield (
        f"This sample cannot rule out a {what} of up to {units.gap(most)}, and it would take {about} {needed} to "
        f"measure it to within {units.useful_margin}."
    )


def listed(names: Sequence[str], joiner: str = "and") -> str:
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if len(names) > 1 else "".join(names)


def _round(size: int) -> int:
    return round(size, min(0, 1 - int(math.log10(size))))


def _without_cases(doubt: str) -> str:
    return doubt.rpartition(" (")[0] if doubt.endswith(")") and " (" in doubt else doubt
