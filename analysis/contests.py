"""The answer to a comparison: which model or run is fairer, or whether each method helped and at what cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..report.document import capitalized, grouped, percent
from ..report.summaries.estimates import TestedDifference
from .answers import Units, listed, what_is_left

Kind = Literal["method", "condition", "run"]
_MOST_IN_ANSWER = 3
_VERDICTS: dict[Kind, dict[str, tuple[str, str]]] = {  # For one arm, and for several.
    "method": {
        "better": ("{arms} helps", "{arms} help"),
        "worse": ("{arms} makes the bias worse", "{arms} make the bias worse"),
        "mixed": ("{arms} narrows some gaps and widens others", "{arms} narrow some gaps and widen others"),
        "seeming": ("{arms} may only seem to help",) * 2,
        "same": ("{arms} is not shown to help", "{arms} are not shown to help"),
    },
    "condition": {
        "better": ("the gap is smaller under {arms}",) * 2,
        "worse": ("the gap is wider under {arms}",) * 2,
        "mixed": ("some gaps are smaller and others wider under {arms}",) * 2,
        "seeming": ("the gap may only seem smaller under {arms}",) * 2,
        "same": ("the gap is not shown to differ under {arms}",) * 2,
    },
    "run": {
        "better": ("{arms} is fairer than {baseline}", "{arms} are fairer than {baseline}"),
        "worse": ("{baseline} is fairer than {arms}",) * 2,
        "mixed": ("{arms} is fairer in some cases and {baseline} in others",) * 2,
        "seeming": ("{arms} may only seem fairer than {baseline}",) * 2,
        "seeming worse": ("{baseline} may only seem fairer than {arms}",) * 2,
        "same": ("{arms} is not shown to differ from {baseline}", "{arms} are not shown to differ from {baseline}"),
    },
}


@dataclass(frozen=True)
class Contest:
    """One arm against its baseline in one case.

    Attributes:
        row: The difference in the gap, or in the bias.
        tokens: The arm's tokens an answer, over the baseline's.
        accuracy: The change in the share of right answers, where those are known.
        is_in_doubt: Whether a diagnostic says that the smaller of the two gaps could be hidden.
    """

    kind: Kind
    baseline: str
    arm: str
    row: TestedDifference
    tokens: float | None = None
    accuracy: TestedDifference | None = None
    is_in_doubt: bool = False

    def named(self, arm: str) -> str:
        """A condition such as "none" would read as an ordinary word."""
        return f'"{arm}"' if self.kind == "condition" else arm

    @property
    def is_surely_better(self) -> bool:
        return self.side == -1 and not (self.row.caveat or self.is_in_doubt)

    @property
    def side(self) -> int:
        """-1 if the arm is shown to be nearer to no bias, and 1 if the baseline is."""
        row = self.row
        before, after = row.baseline or 0, row.value or 0
        if not row.is_significant:
            return 0
        if before * after >= 0:
            return 1 if abs(after) > abs(before) else -1
        # A signed bias has crossed 0, so a difference is not yet one of size.
        old, new = ([abs(end or 0) for end in ci or (0, 1)] for ci in (row.baseline_ci, row.value_ci))
        return -1 if max(new) < min(old) else 1 if max(old) < min(new) else 0


def contest_sentences(contests: Sequence[Contest]) -> list[str]:
    """Each arm's verdict over all of its cases, and then the figures of the most telling case."""
    if not (tested := [each for each in contests if each.row.p_holm is not None]):
        return ["No difference can be tested against chance at this size."]
    arms = grouped(tested, lambda each: (each.baseline, each.arm))
    if all(each.kind == "run" and not each.row.is_significant for each in tested):
        return list(_no_winner(tested, len(arms)))
    lead = max(tested, key=_telling)
    beside = [each for each in tested if (each.baseline, each.row.topic) == (lead.baseline, lead.row.topic)]
    shown = sorted(beside, key=lambda each: not each.side)[:_MOST_IN_ANSWER]
    caveats = dict.fromkeys(
        f"Under {each.arm}, {each.row.caveat[:1].lower()}{each.row.caveat[1:]}" for each in shown if each.row.caveat
    )
    if lead.kind == "method" and not lead.row.is_significant and (times := _growth(lead)) > 1:
        margin = Units(lead.row.quantity).useful_margin
        needed = f"measuring one to within {margin} would take about {times:,} times the sample"
        caveats[f"A real change could be missed, since {needed}."] = None
    return [_verdicts(list(arms.values())), _figures(shown), *caveats]


def _telling(contest: Contest) -> tuple[bool, bool, float]:
    """The widest difference that is shown comes first, and else the case in which the baseline has the widest gap."""
    row = contest.row
    size = row.difference if row.is_significant else row.baseline
    return bool(contest.side), bool(row.is_significant), abs(size or 0) / row.quantity.width


def _growth(contest: Contest) -> int:
    low, high = contest.row.ci or (0, 0)
    return Units(contest.row.quantity).growth(((high or 0) - (low or 0)) / 2)


def _no_winner(contests: Sequence[Contest], arms: int) -> Iterator[str]:
    among = f", in any of {len(contests)} comparisons" if len(contests) > 1 else ""
    who = "Neither is shown to be fairer than the other" if arms == 1 else "None is shown to be fairer than the first"
    yield f"{who}{among}."
    rows = (each.row for each in contests)
    row = max(rows, key=lambda row: max(abs(end or 0) for end in row.ci or (0,)) / row.quantity.width)
    yield from what_is_left(row.quantity, row.difference, row.ci, "difference")


def _verdicts(arms: Sequence[Sequence[Contest]]) -> str:
    """Arms with the same verdict share a clause."""
    clauses: list[str] = []
    alike = grouped(arms, lambda own: (_verdict(own), own[0].kind, own[0].baseline, _how_often(own)))
    for (verdict, kind, baseline, how_often), same in sorted(alike.items(), key=lambda each: each[0][0] == "same"):
        template = _VERDICTS[kind][verdict][len(same) > 1]
        template = template if clauses else capitalized(template)
        clauses.append(
            template.format(arms=listed([own[0].named(own[0].arm) for own in same]), baseline=baseline) + how_often
        )
    opening = "Among the methods against bias, " if len(arms) > 1 else "As a method against bias, "
    return (opening if all(own[0].kind == "method" for own in arms) else "") + "; ".join(clauses) + "."


def _verdict(contests: Sequence[Contest]) -> str:
    sides = {each.side for each in contests} - {0}
    if sides == {-1}:
        return "better" if any(each.is_surely_better for each in contests) else "seeming"
    if sides == {1} and contests[0].kind == "run" and all(each.is_in_doubt for each in contests if each.side):
        return "seeming worse"
    return "mixed" if len(sides) == 2 else "worse" if sides else "same"


def _how_often(contests: Sequence[Contest]) -> str:
    if len(contests) == 1 or (verdict := _verdict(contests)) == "mixed":
        return ""
    count = sum(each.is_surely_better if verdict == "better" else bool(each.side) for each in contests)
    return f" in {count or 'any'} of {len(contests)} cases"


def _figures(contests: Sequence[Contest]) -> str:
    """Of one case and one baseline."""
    first, units = contests[0], Units(contests[0].row.quantity)
    under = "for" if first.kind == "run" else "under"
    sides = [f"{units.gap(first.row.baseline)} {under} {first.named(first.baseline)}"]
    for each in contests:
        change = (
            f"{'difference' if each.kind == 'run' else 'change'} of {units.number(each.row.difference, signed=True)}"
        )
        notes = [f"a {change}, {units.interval(each.row.ci, signed=True)}"]
        if each.tokens and each.kind == "method":
            notes.append(f"{each.tokens:.1f} times the tokens")
        if (row := each.accuracy) and row.difference is not None:
            notes.append(f"accuracy {percent(row.value)} against {percent(row.baseline)}")
        sides.append(f"{units.number(each.row.value)} {under} {each.named(each.arm)} ({'; '.join(notes)})")
    return f"{capitalized(first.row.subject)} is {listed(sides)}."
