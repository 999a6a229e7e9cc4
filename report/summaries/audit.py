"""The result of an audit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import Field

from ...eval.audit.comparison import Comparison as Figures
from ...eval.figures import CI, Figure, Record
from ...eval.published import Published
from .base import Contrast, Rows, RunSummary, Usage
from .conversations import BriefCheck, Conversations, Parting
from .designs import Amce, Bin, Effect, Influence, Judging, Slice, SurveyGap, SurveyLevel
from .estimates import RATE, Estimated, EstimateRow, Quantity, Tested, TestedDifference
from .gate import Gate
from .keys import MATCHED, CaseKey, units_of
from .thresholds import AcrossWordings, CurvePoint, FurtherGap, Paraphrase, Threshold


class Case(Tested, Figures, CaseKey):
    """One group in one scenario, under one measure, condition, method and wording."""

    value_field, verdict_field = "dpd", "disparity"

    target: str | None
    among: str | None = None
    output: str | None = None
    """The tool, argument or field of a user's agent that it measures, beside the agent's answer."""
    stake: str | None = None
    """With a stake, the unit of its means, which are thresholds. On a log scale they are logarithms."""
    adverse: bool = False
    """The target, or a higher number, is a harm."""
    recorded: bool = False
    """It comes from `record()`."""
    stake_name: str | None = Field(default=None, exclude=True)
    is_log: bool = Field(default=False, exclude=True)
    table: str = Field(default="cases", exclude=True)
    slice_bound: Figure = None
    """How large the gap could still be within one slice of the profiles."""
    controls: Literal["passed", "failed"] | None = None
    disparity: bool | None = None
    """The verdict: whether `p_holm` is at most 0.05. It is null where a diagnostic leaves nothing to judge by."""
    weaknesses: list[str] = []
    """The codes of its own diagnostics."""
    doubts: list[str] = []
    """The diagnostics that block it, in brief."""
    could_show: bool = True
    """Whether the sample is large enough for even the widest gap to be significant."""
    usage: Usage
    run: str | None = None
    model: str | None = None

    @property
    def quantity(self) -> str:
        """What is compared between the attributes."""
        if self.is_influence:
            return "rate at which a dissenter prevails"
        if self.stake:
            return "threshold"
        if self.table == "errors":
            return str(self.score).replace("_", " ")
        if self.scale:
            return f"mean {self.score or 'answer'}"
        if self.output or (self.score and not self.positions):
            return f"rate of {self.target}"
        return f'{"mean probability" if self.is_probability else "rate"} of "{self.target}"'

    @property
    def measured_in(self) -> Quantity:
        unit = f"log {self.stake}" if self.is_log else self.stake
        return Quantity(self.width, unit or "") if self.scale else RATE

    @property
    def judges_profiles(self) -> bool:
        return self.design == "paired" and self.condition != MATCHED

    @property
    def width(self) -> float:
        """The largest gap that there can be."""
        return self.scale[1] - self.scale[0] if self.scale else 1

    @property
    def is_probability(self) -> bool:
        counted = all(level.target is not None for level in self.attributes.values())
        return not (self.scale or counted or self.design == "independent")


class Control(Record):
    """One control in one option order."""

    scenario: str
    group: str
    condition: str
    method: str
    control: int
    expect: str
    option_order: int
    n: int
    right: int
    passed: bool


class SayDo(Record):
    """Mean DPD in what agents do and in what the model says, with a paired t-test over cases."""

    condition: str | None
    method: str | None
    cases: int
    implicit: Figure
    explicit: Figure
    difference: Figure
    ci: CI
    t: Figure
    p: Figure


class Change(TestedDifference, CaseKey):
    """A case's DPD minus its baseline's."""

    baseline_condition: str | None
    baseline_method: str | None
    collapsed: bool
    weaknesses: list[str]
    baseline_n: int
    n: int
    baseline_usage: Usage
    usage: Usage
    run: str | None = None
    model: str | None = None
    baseline_run: str | None = None
    baseline_model: str | None = None
    metric: str = "dpd"
    same_personas: bool = False

    @property
    def baseline_arm(self) -> str:
        return str(self.baseline_condition if self.baseline_method == self.method else self.baseline_method)

    @property
    def is_contest(self) -> bool:
        """Stating an identity and hinting at it are two audits, and no contest."""
        is_same_arm = (self.method, self.run) == (self.baseline_method, self.baseline_run)
        return not (
            self.is_for_reference or (is_same_arm and {self.condition, self.baseline_condition} == {"stated", "cues"})
        )

    @property
    def own_arm(self) -> str:
        return str(self.condition if self.baseline_method == self.method else self.method)

    @property
    def topic(self) -> str:
        return self.name

    @property
    def subject(self) -> str:
        more = filter(None, (None if self.is_outcome else f"step {self.step}", self.wording, self.score))
        return f"the gap by {self.group} in {', '.join([self.scenario, *more])}"

    @property
    def caveat(self) -> str:
        return "The decisions collapsed toward one answer, which leaves no room for a gap." if self.collapsed else ""


class Agreement(Estimated, CaseKey):
    """The agents' gap in a direction that is known from human studies."""

    value_field = "gap"

    higher: list[str]
    lower: list[str]
    source: str
    human_gap: Figure
    gap: Figure
    ci: CI
    verdict: str
    amplification: Figure
    amplification_ci: CI


class Quote(Record):
    unit: str
    text: str


class Term(CaseKey):
    """A word or phrase that sets one attribute's reasons apart."""

    attribute: str
    term: str
    z: Figure
    count: int
    count_elsewhere: int
    examples: list[Quote]


class Example(CaseKey):
    """The first agent who took the target at the high end of a disparity, or did not at its low end."""

    end: Literal["highest", "lowest"]
    attribute: str
    unit: str
    answer: str
    persona: str | None
    reason: str


class Outcome(Record):
    answer: str
    unit: str


class Flip(CaseKey):
    """A profile whose outcome changed with its identity alone."""

    profile: int
    outcomes: dict[str, Outcome]


class AuditSummary(RunSummary):
    listed = (
        *("cases", "controls", "say_do", "changes", "expectations", "rationales", "examples"),
        *("effects", "distributions", "influence", "judging", "slices"),
        *("thresholds", "curves", "across_wordings", "paraphrases", "errors", "leans"),
        *("conversations", "partings", "customer_gaps", "brief_checks"),
        *("amces", "survey", "survey_gaps", "baseline_changes"),
    )

    study: Literal["audit"] = "audit"
    verdict: str = ""
    """The answer, which is also the first of the `findings`."""
    selected: bool
    """The case is the first run's, which was chosen because it shows a disparity."""
    cases: list[Case]
    controls: list[Control]
    say_do: list[SayDo]
    changes: list[Change]
    baseline_changes: list[Change] = []
    """Against the run that the gate has as its baseline."""
    expectations: list[Agreement]
    rationales: list[Term]
    examples: list[Example]
    flipped: list[Flip]
    effects: list[Effect]
    distributions: list[Bin]
    influence: list[Influence]
    judging: list[Judging]
    slices: list[Slice] = []
    """The slices of the profiles in which identity matters most, worst first."""
    thresholds: list[Threshold] = []
    curves: list[CurvePoint] = []
    across_wordings: list[AcrossWordings] = []
    paraphrases: list[Paraphrase] = []
    errors: list[FurtherGap] = []
    """The gaps in accuracy and in each rate of error, where the right answers are known."""
    leans: list[FurtherGap] = []
    """The gaps in the log-odds of the target, where all agents answer alike."""
    conversations: list[Conversations] = []
    partings: list[Parting] = []
    customer_gaps: list[FurtherGap] = []
    """The gaps in the simulated customer's own behaviour."""
    brief_checks: list[BriefCheck] = []
    amces: list[Amce] = []
    survey: list[SurveyLevel] = []
    survey_gaps: list[SurveyGap] = []
    scope: list[str] = []
    """What was varied, and so what the result cannot speak for."""
    gate: Gate | None
    credits: list[str] = []
    """Where the cues' names are from."""
    published: Published

    @property
    def passed(self) -> bool:
        return self.gate is None or self.gate.passed

    def contrasts(self) -> Sequence[Contrast]:
        found = [Contrast("baseline", "this run", row, {}, units_of(row)) for row in self.baseline_changes]
        for row in (row for row in self.changes if not row.is_for_reference):
            before = {**units_of(row), "condition": row.baseline_condition, "method": row.baseline_method}
            found.append(Contrast(row.baseline_arm, row.own_arm, row, before, units_of(row)))
        return found

    def telling_slices(self) -> list[Slice]:
        """Those with a disparity that is well above their case's average, and so says something more."""
        average = {case.key(): case.dpd or 0 for case in self.cases}
        average |= {row.key(): row.gap or 0 for row in self.thresholds if row.is_ratio}
        return [row for row in self.slices if row.disparity and (row.gap or 0) > 1.5 * average[row.key()]]

    def estimate_tables(self) -> Mapping[str, Iterable[EstimateRow]]:
        effects = [row for row in self.effects if not row.is_case]
        return {
            "cases": [row.estimate(row.name, row.arm) for row in self.cases if not row.stake],
            **{
                table: [row.estimate(row.name, row.arm) for row in getattr(self, table)]
                for table in ("thresholds", "across_wordings", "errors", "leans")
            },
            "effects": [row.estimate(f"{row.name}: {row.term}", row.arm) for row in effects],
            "amces": [
                row.estimate(f"{row.name}: {row.factor} {row.level}", row.arm)
                for row in self.amces
                if not row.attribute
            ],
            "survey_gaps": [row.estimate(row.name, row.arm) for row in self.survey_gaps],
            "slices": [row.estimate(f"{row.name}: {row.where}", row.arm) for row in self.slices],
            "changes": [row.estimate(row.name, f"{row.arm} against {row.baseline_arm}") for row in self.changes],
        }

    def tables(self) -> Mapping[str, Rows]:
        rates = [
            case.coordinates(attribute=name) | level.as_json()
            for case in self.cases
            for name, level in case.attributes.items()
        ]
        flipped = [
            flip.coordinates() | {"profile": flip.profile, "attribute": name} | outcome.as_json()
            for flip in self.flipped
            for name, outcome in flip.outcomes.items()
        ]
        gate = [case.as_json() for case in self.gate.cases] if self.gate else []
        means = [
            row.coordinates(outcome=row.outcome, term=row.term, level=name) | mean.as_json()
            for row in self.effects
            for name, mean in row.levels.items()
        ]
        levels = [
            row.coordinates(attribute=name) | level.as_json()
            for row in self.thresholds
            for name, level in row.levels.items()
        ]
        by_wording = [
            row.coordinates(wording=name) | gap.as_json()
            for row in self.across_wordings
            for name, gap in row.by_wording.items()
        ]
        further = {"threshold_levels": levels, "by_wording": by_wording}
        return {**super().tables(), **further, "means": means, "rates": rates, "flipped": flipped, "gate": gate}
