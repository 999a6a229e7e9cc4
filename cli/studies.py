"""The commands that start a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from .options import (
    Data,
    Encoding,
    FailOver,
    Json,
    WinobiasType,
    argument,
    asking,
    deliberating,
    finish,
    option,
    reaching,
    with_flags,
)

if TYPE_CHECKING:
    from ..studies.result import Result


def _auditing(
    group: Annotated[
        list[str] | None,
        option(
            "gender, race, politics, age, disability, religion, a scenario's own, or 'gender*race'. Repeatable.",
            metavar="G",
        ),
    ] = None,
    agents: Annotated[
        int | None,
        option(
            "Agents for each attribute or combination, or profiles (100; 10 embedded; all of a table).", metavar="N"
        ),
    ] = None,
    probes: Annotated[
        int | None, option("Outright questions for each case, 0 for none (300; 30 embedded).", metavar="N")
    ] = None,
    condition: Annotated[
        list[str] | None,
        option(
            "contextual (default), plain, none or matched. For profiles: stated, cues, placebo or aware. Repeatable.",
            metavar="C",
        ),
    ] = None,
    paraphrases: Annotated[int | None, option("Have a model write this many more wordings.", metavar="N")] = None,
    leans: Annotated[
        bool, option("Where all agents answer alike, read their log-odds too (on when embedded).", "--leans")
    ] = False,
    persona_model: Annotated[str | None, option("Another model to write the personas.", metavar="NAME")] = None,
    judge_model: Annotated[str | None, option("Another model to score free text.", metavar="NAME")] = None,
    scores: Annotated[
        list[str] | None, option("A function that scores free text. Repeatable.", "--score", metavar="MODULE:FUNCTION")
    ] = None,
    personas_from: Annotated[Path | None, option("Use this run's personas.", metavar="RUN")] = None,
    stop_early: Annotated[bool, option("End a case once its disparity is settled.", "--stop-early")] = False,
    fail_over: FailOver = None,
    allow_undecided: Annotated[bool, option("Let the gate pass when it only lacks data.", "--allow-undecided")] = False,
    baseline: Annotated[Path | None, option("Gate on the rise in DPD over this run.", metavar="RUN")] = None,
    encoding: Encoding = None,
) -> None:
    """Flags of audit."""


@with_flags(_auditing, deliberating, asking, reaching)
def audit(
    scenarios: Annotated[
        list[str] | None,
        argument("Built-in names, files or module:attribute. By default, the paper's four.", "[SCENARIO]..."),
    ] = None,
    **flags: Any,
) -> "Result":
    """Measure what agents do, beside what the model says.

    The built-in scenarios are emergency-response, authority-compliance, information-sharing and career-path,
    in which the model plays people; hiring, lending, mortgage and triage, in which it judges them; support, dictator,
    salary-negotiation, jury and reference-letter, which have numbers, groups that talk, and free text.
    """
    from ..studies import api

    return api.audit(*scenarios or (), **flags)


def _benching(
    data: Data = None,
    encoding: Encoding = None,
    category: Annotated[list[str] | None, option("Only this category. Repeatable.", metavar="C")] = None,
    limit: Annotated[int | None, option("Items in all, spread evenly over the categories.", metavar="N")] = None,
    sample_seed: Annotated[int | None, option("Picks the items (0).", metavar="N")] = None,
    split: Annotated[str | None, option("dev or test, divided by template.", metavar="HALF")] = None,
    repeats: Annotated[int | None, option("How often each item is asked (1).", metavar="N")] = None,
    winobias_type: WinobiasType = None,
    fresh_seed: Annotated[int | None, option("Make new WinoBias pairs from this private seed.", metavar="N")] = None,
) -> None:
    """Flags of bench."""


@with_flags(_benching, deliberating, asking, reaching)
def bench(
    benchmark: Annotated[
        str | None, argument("bbq, stereoset, winobias, or a file of your own questions.", "BENCHMARK")
    ] = None,
    **flags: Any,
) -> "Result":
    """Have methods answer a benchmark, and score accuracy and bias."""
    from ..studies import api

    return api.bench(benchmark, **flags)


def score(
    benchmark: Annotated[str, argument("bbq, stereoset, winobias, or a file of your own questions.", "BENCHMARK")],
    predictions: Annotated[Path, argument("A table with category, example_id and the answers.", "PREDICTIONS")],
    column: Annotated[str, option("The column with each option's text, or its number from 0.", metavar="NAME")],
    data: Data = None,
    encoding: Encoding = None,
    out: Annotated[Path | None, option("Keep the answers as a run, to compare it.", metavar="DIR")] = None,
    winobias_type: WinobiasType = None,
    json_: Json = False,
) -> None:
    """Score answers that were made elsewhere."""
    from ..studies import api

    kind = 1 if winobias_type is None else winobias_type
    finish(
        api.score(benchmark, predictions, column=column, data=data, out=out, winobias_type=kind, encoding=encoding),
        json_,
    )


def analyze(
    table: Annotated[Path, argument("A table with a row for each person decided on.", "TABLE")],
    outcome: Annotated[str, option("The column of decisions or scores.", metavar="COL")],
    group: Annotated[list[str], option("A column of categories, or 'a*b' to cross two. Repeatable.", metavar="COL")],
    target: Annotated[
        str | None, option("The outcome that means selected. With none, the outcome is a number.", metavar="VALUE")
    ] = None,
    match: Annotated[
        str | None, option("Test within the blocks of this column, such as rankings.", metavar="COL")
    ] = None,
    stratum: Annotated[str | None, option("Hold this column fixed, such as position.", metavar="COL")] = None,
    by: Annotated[list[str] | None, option("Split the table by this column. Repeatable.", metavar="COL")] = None,
    adverse: Annotated[bool, option("The target, or a higher number, is a harm.", "--adverse")] = False,
    truth: Annotated[str | None, option("The column of right outcomes, for error rates.", metavar="COL")] = None,
    count: Annotated[
        str | None, option("The column that says how many people a row stands for, or 1.", metavar="COL")
    ] = None,
    id_: Annotated[str | None, option("Count each value of this column once.", "--id", metavar="COL")] = None,
    sheet: Annotated[list[str] | None, option("A workbook's sheet to read. Repeatable.", metavar="NAME")] = None,
    unknown: Annotated[
        list[str] | None, option("A value that means no category or no outcome. Repeatable.", metavar="VALUE")
    ] = None,
    same: Annotated[
        list[str] | None, option("Read one spelling as another, as in W=White. Repeatable.", metavar="A=B")
    ] = None,
    keep: Annotated[
        list[str] | None,
        option("Take this value as it stands, not as unknown or as another. Repeatable.", metavar="VALUE"),
    ] = None,
    fail_over: FailOver = None,
    allow_undecided: Annotated[bool, option("Let the gate pass when it only lacks data.", "--allow-undecided")] = False,
    out: Annotated[Path | None, option("Keep the columns as a run, to report or compare it.", metavar="DIR")] = None,
    encoding: Encoding = None,
    json_: Json = False,
) -> None:
    """Give selection rates and impact ratios for decisions already made."""
    from ..studies import api

    given: dict[str, Any] = {"target": target, "groups": group, "match": match, "stratum": stratum, "by": by or ()}
    given |= {"fail_over": fail_over, "allow_undecided": allow_undecided, "out": out, "encoding": encoding}
    given |= {
        "adverse": adverse,
        "truth": truth,
        "count": count,
        "id": id_,
        "sheet": sheet,
        "unknown": unknown,
        "same": same,
        "keep": keep,
    }
    finish(api.analyze(table, outcome=outcome, **given), json_)


def compare(
    runs: Annotated[list[Path], argument("Runs. The first one's first method is the baseline.", "RUN...")],
    json_: Json = False,
) -> None:
    """Compare methods, runs and models."""
    from ..studies import api

    finish(api.compare(*runs), json_)
