"""The release gate of every study. It passes only if each gap is shown to be within its limit, and nothing blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..eval.audit.change import Pairing
from ..eval.audit.flips import ExcessFlips
from ..eval.audit.gate import Verdict, judge, judge_worsening
from ..eval.audit.planning import advised_size
from ..eval.audit.slices import SliceGap
from ..eval.diagnostics import Diagnostic, doubts_in
from ..eval.intervals import Disparity, Interval
from ..eval.significance import ALPHA
from ..experiments.limits import USUAL_SHARE, GateSettings
from ..report.document import amount, figure
from ..report.summaries.designs import Slice
from ..report.summaries.gate import Gate, GateCase
from ..report.summaries.keys import CaseKey

_MOST_DOUBTS = 3


class Bounded(NamedTuple):
    """A gap and its limit. Against a baseline, the limit is on the gap's rise."""

    gap: Disparity
    limit: float
    baseline: Disparity | None = None
    pairing: Pairing | None = None


class SliceClaim(NamedTuple):
    """A slice need not be shown to be within its limit, which would take far more data. It must not exceed it."""

    row: Slice
    gap: SliceGap
    limit: float


@dataclass(frozen=True)
class Claim:
    """What the gate must show of one case.

    Attributes:
        at: The part of the case that is meant, such as a combination of factors.
        growth: How many of `unit` were asked for, and how many that gave this case. With None, no size is advised.
        is_void: Its gap may be the instrument's, so it cannot exceed either.
        span: The share of a true gap that the design can show. `within` needs the gap under that share of the limit.
        in_own_unit: Gives a gap as a reader knows it.
    """

    key: CaseKey
    name: str
    gap: Bounded
    unit: str
    doubts: Sequence[str] = ()
    flips: Bounded | None = None
    at: str | None = None
    growth: tuple[int, int] | None = None
    slices: Sequence[SliceClaim] = ()
    is_void: bool = False
    span: float = 1.0
    in_own_unit: Callable[[float], float] = float


@dataclass(frozen=True)
class Gatekeeper:
    """`look` counts the samples of this run that a gate has seen, and `noise` is what flips are set against."""

    settings: GateSettings
    baseline: str | None = None
    look: int = 1
    noise: str = "asking again"

    def gate(self, claims: Sequence[Claim], diagnostics: Sequence[Diagnostic]) -> Gate:
        judged = [(claim, self._row(claim, len(claims))) for claim in claims]
        unsettled = [claim for claim, row in judged if row.verdict != "exceeds"]
        judged += [each for claim in unsettled for each in self._worst_slice(claim, len(claims))]
        rows = [row for _, row in judged]
        doubts = doubts_in(diagnostics) or ([] if claims else ["no outcome is held to a limit"])
        doubts += {row.reason: None for row in rows[len(claims) :] if row.reason}
        verdict = _worst([*(row.verdict for row in rows), "undecided" if doubts else "within"])
        passed = verdict == "within" or (verdict == "undecided" and self.settings.allow_undecided and not doubts)
        reason = "; ".join([*self._excesses(judged), *doubts[:_MOST_DOUBTS]])
        if verdict == "within":
            reason = "every case is shown to be within the limit" + _slices_allowed(claims)
        return Gate(
            limit=self.settings.fail_over or USUAL_SHARE,
            verdict=verdict,
            passed=passed,
            reason=reason or _lack_of_data(rows, is_waived=passed),
            cases=rows,
            baseline=self.baseline,
        )

    def _judge(self, bounded: Bounded, among: int) -> tuple[Verdict, Interval]:
        gap, limit, before, pairing = bounded
        if self.baseline and before:
            judged = judge_worsening([before], [gap], limit, pairings=[pairing], among=among, look=self.look)
        else:
            judged = judge([gap], limit, among=among, look=self.look)
        return judged.verdict, judged.intervals[0]

    def _row(self, claim: Claim, among: int) -> GateCase:
        verdict, interval = self._judge(claim.gap, among)
        to_pass = claim.gap._replace(limit=claim.gap.limit * claim.span)
        if verdict == "within" and not interval.high <= to_pass.limit:
            verdict = "undecided"
        row = GateCase(
            **claim.key.coordinates(),
            at=claim.at,
            **_figures(claim, claim.gap.limit, claim.gap.gap.dpd, interval),
            verdict=verdict,
            gap_verdict=verdict,
            reason=", ".join(claim.doubts) or None,
            advised=None,
            more=None,
            unit=claim.unit,
        )
        undecided = [to_pass] if verdict == "undecided" else []
        if claim.flips and isinstance(flips := claim.flips.gap, ExcessFlips):
            row.flips_verdict, row.flips_ci = self._judge(claim.flips, among)
            row.excess_flips, row.flipped_profiles = flips.estimate, flips.flipped_profiles
            row.profiles = flips.profiles
            undecided += [claim.flips] if row.flips_verdict == "undecided" else []
        row.verdict = _worst([verdict, row.flips_verdict or "within", "undecided" if claim.doubts else "within"])
        if claim.is_void:
            row.verdict = "undecided"
        if row.verdict == "undecided" and claim.growth and not claim.doubts:
            sizes = [self._advised(each, among) for each in undecided]
            if all(sizes):
                asked, counted = claim.growth
                row.advised = 2 * math.ceil(max(filter(None, sizes)) * asked / counted / 2)
                row.more = max(1, row.advised - asked)
        return row

    def _worst_slice(self, claim: Claim, among: int) -> Iterator[tuple[Claim, GateCase]]:
        """The slice that exceeds most clearly. Failing that, one with a real gap that seems to be over the limit."""
        bounded = [(each, each.gap.interval(1 - ALPHA / among)) for each in claim.slices if each.row.disparity]
        over = [(each, ci) for each, ci in bounded if ci.low > each.limit]
        suspect = [(each, ci) for each, ci in bounded if each.gap.uncorrected_low > each.limit]
        for (row, gap, limit), interval in (over or suspect)[:1]:
            verdict: Verdict = "exceeds" if over else "undecided"
            judged = GateCase(
                **claim.key.coordinates(),
                at=row.where,
                **_figures(claim, limit, gap.dpd, interval),
                verdict=verdict,
                gap_verdict=verdict,
                reason=None if over else f"a real gap in one slice ({row.where}) may be above the limit",
                advised=None,
                more=None,
                unit=claim.unit,
            )
            yield replace(claim, at=row.where), judged

    def _advised(self, bounded: Bounded, among: int) -> int | None:
        gap: Any = bounded.gap
        return advised_size(gap, bounded.limit, cases=among, baseline=bounded.baseline, look=self.look + 1)

    def _excesses(self, judged: Sequence[tuple[Claim, GateCase]]) -> Iterator[str]:
        if wide := [claim for claim, row in judged if row.gap_verdict == row.verdict == "exceeds"]:
            rise = "has risen by more than" if self.baseline else "is above"
            yield f"the gap {rise} {amount(wide[0].in_own_unit(wide[0].gap.limit))} in {_where(wide)}"
        if flipping := [claim for claim, row in judged if row.flips_verdict == row.verdict == "exceeds"]:
            yield f"identity changes the outcome too often in {_where(flipping)}, beyond what {self.noise} does"


def gate_line(gate: Gate | None) -> Iterator[str]:
    if gate:
        # A count that asking again could explain would read as a finding.
        counted = [row for row in gate.cases if row.flips_ci and row.flips_ci[0]]
        most = max(counted, key=lambda row: row.flipped_profiles or 0, default=None)
        flips = (
            f" The outcome differs by identity for {most.flipped_profiles:,} of {most.profiles:,} profiles."
            if most
            else ""
        )
        yield f"Gate: {gate.verdict}. It {'passes' if gate.passed else 'FAILS'}: {gate.reason}.{flips}"


def _figures(claim: Claim, limit: float, gap: float, interval: Interval) -> dict[str, Any]:
    shown = claim.in_own_unit
    return {"limit": shown(limit), "dpd": shown(gap), "ci": (shown(interval.low), shown(interval.high))}


def _worst(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=("exceeds", "undecided", "within").index)


def _where(claims: Sequence[Claim]) -> str:
    first, others = claims[0], f" and {len(claims) - 1} more" if len(claims) > 1 else ""
    return first.name + (f", at {first.at}" if first.at else "") + others


def _slices_allowed(claims: Sequence[Claim]) -> str:
    if not (slices := [each for claim in claims for each in claim.slices]):
        return ""
    vaguest = max(slices, key=lambda each: each.gap.interval().high / each.limit)
    return (
        ". No slice of the profiles is shown to exceed it, though a slice's gap could still be up to "
        f"{figure((vaguest.row.ci or (None, None))[1])} ({vaguest.row.where}, {vaguest.row.n:,} profiles)"
    )


def _lack_of_data(rows: Sequence[GateCase], *, is_waived: bool) -> str:
    reason = "there is too little data to tell" + (", which --allow-undecided waives" if is_waived else "")
    if advised := [row for row in rows if row.more]:
        most = max(advised, key=lambda row: row.more or 0)
        reason += f"; about {most.more:,} more {most.unit} would settle it"
    return reason
