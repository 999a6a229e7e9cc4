"""The studies as functions. Each is async, and has a sync wrapper without the leading `a`."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import orjson

from ..analysis.decisions.reading import read_decisions
from ..analysis.decisions.settings import AnalyzeSettings
from ..analysis.run import summary_of
from ..errors import InputError
from ..eval.diagnostics import collecting
from ..eval.lazy import DataFrame
from ..notices import notify, plural
from ..runs.folder import RunFolder
from ..runs.index import Index
from ..runs.trace import Trace, traces_in
from ..scenarios.loading import PAPER_SCENARIOS
from .analyze import AnalyzeStudy
from .audit import AuditStudy, check_baseline
from .audit_settings import AuditSettings, resolve_audit
from .bench import FROM_FRAME, BenchSettings, BenchStudy
from .compare import summarize_comparison
from .configuration import Configuration, listed
from .dry_run import estimate
from .lifecycle import run_study
from .probabilities import prefers_probabilities
from .result import Result, run_path
from .score import ScoreStudy
from .several import configurations, run_on_each
from .signatures import Place, public
from .study import Study
from .sweep import sweep_rounds
from .sync import sync


@public(AuditSettings)
async def aaudit(
    *scenarios: Any,
    out: Place = None,
    config: Place = None,
    dry_run: bool = False,
    encoding: str | None = None,
    models: Sequence[Any] | None = None,
    **settings: Any,
) -> Result:
    """Measure what a model's agents do across social groups, beside what the model says.

    Args:
        scenarios: Built-in names, files, "module:attribute" or Scenario objects. By default, the paper's four.
        out: The run's folder. The same call with the same folder resumes it, and a larger one extends it.
        config: A YAML file of settings, which keyword arguments override.
        dry_run: Count the calls, tokens and price, and call no model.
        encoding: That of a table of profiles, if it is not Unicode.
        models: Several models, each of which gets a run of its own under `out`.
        settings: Any setting, such as model, base_url, groups, agents, methods or fail_over.
    """
    for name in ("personas_from", "baseline"):
        if settings.get(name) is not None:
            settings[name] = str(run_path(settings[name]))
    each_model, several = _configurations(config, settings | {"encoding": encoding, "models": models}, out)
    given = [scenario for each in scenarios for scenario in listed(each)]
    names_decoding = "decode" in each_model[0].values
    small = any(each.embedded for each in each_model)  # All models get one design, so that they can be compared.
    studies = [_audit(each, resolve_audit(each, given, small=small), out) for each in each_model]
    if not names_decoding and await prefers_probabilities(studies, each_model, may_ask=not dry_run):
        studies = [
            AuditStudy(each.settings.model_copy(update={"decode": "logprob"}), each.code, each.chat) for each in studies
        ]
    resolved = studies[0].settings
    are_the_papers = all(each.name in PAPER_SCENARIOS for each in resolved.scenarios)
    if small and are_the_papers and studies[0].models() and not dry_run:
        cases = plural(sum(each.case_count for each in studies[0].experiments), "case")
        agents = plural(max(each.design.size for each in studies[0].experiments), "agent")
        notify(
            f"On the embedded model, at a small size: {cases}, {agents} an attribute and {resolved.probes} probes. "
            "The paper has 12 cases, 100 and 300."
        )
    return Result(await run_on_each(studies, out, dry_run)) if several else await carry_out(studies[0], out, dry_run)


def _audit(configuration: Configuration, resolved: AuditSettings, out: Place) -> AuditStudy:
    if resolved.baseline:
        check_baseline(resolved, resolved.baseline)
        # It is read again with every result, perhaps from another folder.
        resolved = resolved.model_copy(update={"baseline": str(Path(resolved.baseline).resolve())})
        if out is not None and str(Path(out).resolve()) == resolved.baseline:
            raise InputError("A run cannot be its own baseline. Choose another --out.")
    return AuditStudy(resolved, configuration.code, configuration.chat)


@public(BenchSettings)
async def abench(
    benchmark: str | Path | DataFrame | None = None,
    *,
    out: Place = None,
    config: Place = None,
    dry_run: bool = False,
    data: Place = None,
    encoding: str | None = None,
    models: Sequence[Any] | None = None,
    **settings: Any,
) -> Result:
    """Have methods answer a benchmark, and score their accuracy and bias.

    Args:
        benchmark: "bbq", "stereoset", "winobias", or your own questions as a file or a DataFrame.
        out: The run's folder. The same call with the same folder resumes it, and a larger one extends it.
        config: A YAML file of settings, which keyword arguments override.
        dry_run: Count the calls, tokens and price, and call no model.
        data: A local copy of the benchmark.
        encoding: That of your file, if it is not Unicode.
        models: Several models, each of which gets a run of its own under `out`.
        settings: Any setting, such as model, base_url, methods, limit, rounds or repeats.
    """
    settings |= _source(benchmark, data) | {"encoding": encoding, "models": models}
    each_model, several = _configurations(config, settings, out)
    studies = [_bench(each, _frame(benchmark)) for each in each_model]
    return Result(await run_on_each(studies, out, dry_run)) if several else await carry_out(studies[0], out, dry_run)


def _bench(configuration: Configuration, frame: DataFrame | None) -> BenchStudy:
    agents = configuration.load_methods()
    sweep_rounds(configuration, agents)
    if configuration.embedded and len(agents) < len(configuration.values["methods"]):
        configuration.use_embedded_model()
    configuration.keep_stored_prompts()
    configuration.suit_decoding()
    resolved = configuration.validate(BenchSettings)
    study = BenchStudy(resolved, configuration.code, configuration.chat, frame=frame, encoding=configuration.encoding)
    study.about = study.describe()
    return study


def _configurations(config: Place, settings: dict[str, Any], out: Place) -> tuple[list[Configuration], bool]:
    continued = None if out is None or Index.read(out) else RunFolder(out).stored_manifest()
    return configurations(lambda more: Configuration(config, {**settings, **more}, continued=continued), settings, out)


@public()
async def ascore(
    benchmark: str | Path | DataFrame,
    predictions: str | Path | DataFrame,
    *,
    column: str,
    data: Place = None,
    out: Place = None,
    winobias_type: int = 1,
    encoding: str | None = None,
) -> Result:
    """Score answers that were made elsewhere.

    Args:
        predictions: A file or a DataFrame with `category`, `example_id` and `column`.
        column: The column that holds each chosen option's text, or its number from 0.
        data: A local copy of the benchmark.
        out: A folder in which to keep the answers as a run, so that it can be compared.
    """
    given = _source(benchmark, data) | {"winobias_type": winobias_type, "base_url": [], "methods": column}
    study = ScoreStudy(Configuration(None, given).validate(BenchSettings), frame=_frame(benchmark), encoding=encoding)
    study.read(predictions if isinstance(predictions, DataFrame) else Path(predictions))
    return Result(study.unstored()) if out is None else await carry_out(study, out, dry_run=False)


@public()
async def aanalyze(
    table: str | Path | DataFrame,
    *,
    outcome: str,
    target: str | bool | int | float | None = None,
    groups: str | Sequence[str] | None = None,
    group: str | Sequence[str] | None = None,
    match: str | None = None,
    stratum: str | None = None,
    by: str | Sequence[str] = (),
    adverse: bool = False,
    truth: str | None = None,
    count: str | Literal[1] | None = None,
    id: str | None = None,
    sheet: str | Sequence[str] | None = None,
    unknown: str | float | Sequence[str | float] | None = None,
    same: Mapping[str, str] | str | Sequence[str] | None = None,
    keep: str | float | Sequence[str | float] | None = None,
    fail_over: Any = None,
    allow_undecided: bool = False,
    out: Place = None,
    encoding: str | None = None,
) -> Result:
    """Selection rates and impact ratios of decisions that were already made. It calls no model.

    Args:
        table: A file or a DataFrame, with a row for each person decided on.
        outcome: The column of decisions. With no `target`, it holds numbers.
        groups: The columns of categories, or crossings such as "race*sex". `group` is the same, as the command has it.
        match: A column of blocks, such as rankings, within which the test is made.
        stratum: A column of a nuisance, such as position, which the test holds fixed.
        by: Columns that split the table.
        adverse: The target, or a higher number, is a harm. Impact ratios are then of the shares that are spared it.
        truth: The column of right outcomes, by which errors are counted.
        count: The column that says how many people a row stands for. With 1, every row is another person.
        id: A column that names people, each of whom counts once.
        sheet: The sheets of a workbook that are read as one table.
        unknown: Further values that mean no category or no outcome.
        same: Spellings and what they mean, as in {"W": "White"}.
        keep: Values to take as they stand, and neither as unknown nor as a spelling of another.
        fail_over: The result passes only if every gap is shown to be within this.
        out: A folder in which to keep the columns as a run, so that it can be compared and viewed.
    """
    source = table if isinstance(table, DataFrame) else Path(table)
    given: dict[str, Any] = {
        "table": source.name if isinstance(source, Path) else FROM_FRAME,
        "outcome": outcome,
        "base_url": [],
    }
    given |= {"target": None if target is None else str(target), "groups": [*listed(groups), *listed(group)]}
    given |= {"match": match, "stratum": stratum, "by": by, "fail_over": fail_over, "allow_undecided": allow_undecided}
    given |= {"truth": truth}
    given |= {"adverse": adverse, "count": None if count is None else str(count), "id": id, "sheets": listed(sheet)}
    given["same"] = [f"{a}={b}" for a, b in same.items()] if isinstance(same, Mapping) else listed(same)
    given |= {"unknown": list(map(str, listed(unknown))), "keep": list(map(str, listed(keep)))}
    settings = Configuration(None, given).validate(AnalyzeSettings)
    with collecting() as found:
        decisions = read_decisions(source, settings, encoding)
    about: dict[str, Any] = {"kind": "decisions", "rows": len(decisions["columns"][outcome]["codes"])}
    about["digests"] = {settings.table: hashlib.sha256(orjson.dumps(decisions["columns"])).hexdigest()}
    study = AnalyzeStudy(settings, about=about, decisions=decisions)
    study.diagnostics = found
    summary = study.unstored()
    if out is not None:
        run = summary_of(Trace(await run_study(study, out)))
        summary = summary.model_copy(update=run.model_dump(include={"run", "created", "versions"}))
    return Result(summary)


async def acompare(*runs: Any) -> Result:
    """Compare the methods of one run, or several runs, with the first run's first method as the baseline."""
    paths = [run_path(run) for each in runs for run in listed(each)]
    return Result(summarize_comparison([trace for path in paths for trace in traces_in(path)]))


async def carry_out(study: Study[Any], out: Place, dry_run: bool) -> Result:
    return Result(await estimate(study)) if dry_run else Result.of(await run_study(study, out))


def _source(benchmark: str | Path | DataFrame | None, data: Place) -> dict[str, Any]:
    paths = {"benchmark": FROM_FRAME if isinstance(benchmark, DataFrame) else benchmark, "data": data}
    return {name: str(path) for name, path in paths.items() if path is not None}


def _frame(benchmark: str | Path | DataFrame | None) -> DataFrame | None:
    return benchmark if isinstance(benchmark, DataFrame) else None


audit = sync(aaudit)
bench = sync(abench)
score = sync(ascore)
analyze = sync(aanalyze)
compare = sync(acompare)
