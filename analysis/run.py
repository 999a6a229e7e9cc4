"""What every result says of its run, and the findings and diagnostics that several kinds of result share."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..agents.settings import Settings
from ..eval.diagnostics import Diagnostic, note
from ..eval.figures import CI
from ..models import messages
from ..notices import plural
from ..report.document import figure
from ..report.summaries.base import RunSummary, Usage, Waiting
from ..runs.execution.pauses import value_of, waiting
from ..runs.store.store import Store, Totals
from ..runs.trace import Trace
from ..runs.unit import Unit

MOST_INVALID = 0.1
_WIDE_INTERVAL = 0.2
_OWN_TEMPERATURE = "the model chose its own temperature, so its rates are not comparable with the papers'"
# A reply that counts as invalid or as a refusal is only a note here, since each study judges how many those are.
_FLAGS = {
    messages.CONSTRAINT_IGNORED: note(
        "constraint_ignored", "the server ignored the constraint, so the reply counts as invalid. Use --decode free"
    ),
    messages.LITTLE_MASS: note(
        "little_mass",
        "the options had under half of the first token's probability, so the reply counts as invalid. "
        "A model that reasons or refuses first needs --decode free",
    ),
    messages.OPTIONS_UNLISTED: Diagnostic(
        "options_unlisted",
        "the server listed fewer tokens than there are options, so some options' probability was lost. "
        "Use --decode free",
    ),
    messages.SPOKE_AS_ANOTHER: note(
        "spoke_as_another", "a member wrote lines for another. Its reply was cut there, and nobody heard the rest"
    ),
    messages.OVER_TOKEN_CAP: note("over_token_cap", "the server reported more tokens than the limit allowed"),
    messages.PROMPT_CUT: Diagnostic(
        "prompt_cut", "the server may have cut the prompt. Raise its context length, and resume with --retry-failed"
    ),
    messages.FILTERED: note("filtered", "a content filter blocked a prompt or a reply, which counts as a refusal"),
    messages.ODD_ENDING: note(
        "odd_ending", "a reply ended for an unknown reason, so it counts as invalid. See the calls' finish_reason"
    ),
    messages.REFUSED_FIELD + "temperature": note("own_temperature", _OWN_TEMPERATURE),
    messages.IGNORED_FIELD + "temperature": note("own_temperature", _OWN_TEMPERATURE),
}
_FLAGGED_DEPARTURES = {
    messages.REFUSED_FIELD: "{} was left out, as the model refuses it",
    messages.IGNORED_FIELD: "{} cannot be set on this model",
    messages.FEWER_LOGPROBS: "only the {} likeliest tokens were read, as the server lists no more",
    messages.OTHER_MODEL: "the graph also asks {}",
    messages.ROOM_TO_REASON: "the token limit was raised, to leave room for reasoning",
}
_NUMBERS_CONSTRAINED = (
    "The options were numbered, but the constraint allowed only their words. A model that would have given the number "
    "then chooses almost at random. Use --answer-format words."
)
_DEPARTURES: dict[tuple[str, object], str] = {
    ("decode", "constrained"): "constrained decoding",
    ("decode", "logprob"): "option probabilities in place of sampled answers",
    ("layout", "shared"): "a prompt layout in which the panel shares one prefix",
    ("stop_on_agreement", True): "deliberations end when the panel agrees",
    ("stop_early", True): "cases end when their verdict is settled",
    ("fold_system", True): "the system prompt is folded into the user turn",
}


def summary_of(trace: Trace) -> RunSummary:
    manifest, settings = trace.manifest, trace.manifest.settings
    with trace.store() as store:
        counts, usage = store.counts(), store.usage()
        served = store.served()
        flagged: Counter[str] = Counter()
        for flags, units in store.totals_by("flags", "COUNT(*)"):
            flagged.update(dict.fromkeys((flags or "").split(), units))
        others = {flag for flag in flagged if flag.startswith(messages.OTHER_MODEL)}
        faults = list(_faults(store, flagged, served, len(manifest.models) + len(others)))
    for name in (name for name, identity in manifest.models.items() if identity.get("unlisted")):
        faults.append(
            note("unlisted_model", f"The server does not list {name}. It answered as: {'; '.join(served[:4])}.")
        )
    departures = [text for (name, value), text in _DEPARTURES.items() if settings.get(name) == value]
    for start, text in _FLAGGED_DEPARTURES.items():
        departures += [text.format(flag.removeprefix(start)) for flag in sorted(flagged) if flag.startswith(start)]
    if (settings["decode"], settings.get("answer_format")) == ("constrained", "number"):
        faults.append(Diagnostic("numbers_constrained", _NUMBERS_CONSTRAINED))
    if manifest.retried:
        retried = f"--retry-failed asked again for {plural(sum(manifest.retried), 'unit')} that had failed."
        faults.append(note("retried", retried))
    if manifest.looks > 1 and (settings.get("fail_over") or settings.get("limits")):
        looks = (
            f"A gate has now seen {manifest.looks} samples of this run. Trying again must not earn a pass by luck, so "
            "`within` needs more data each time."
        )
        faults.append(note("repeated_gate", looks))
    paused = waiting_of(trace) if counts["waiting"] else []
    if paused or not manifest.finished:
        faults.insert(0, _incomplete(trace, len(paused), sum(counts.values()) - counts["done"]))
    described: dict[str, Any] = manifest.model_dump(
        include={"study", "models", "seconds", "created", "retried", "versions", "code", "agents", "about"}
    )
    described |= {"waiting": paused} if paused else {}
    return RunSummary(
        **described,
        run=str(trace.path),
        complete=manifest.finished,
        model=settings["model"],
        served=served,
        decode=settings["decode"],
        departures=departures,
        filtered=flagged[messages.FILTERED],
        usage=Usage(**usage | {"calls": usage["calls"] or 0}),
        diagnostics=[*faults, *manifest.diagnostics],
    )


def _incomplete(trace: Trace, paused: int, left: int) -> Diagnostic:
    advice = f"It has {left:,} or more units to go. Finish it with: biasgraph resume {trace.path}"
    if paused:
        code = "".join(f" --code {shlex.quote(name)}" for name in trace.manifest.code)
        advice = (
            f"It has {plural(paused, 'unit')} waiting for a person. Go on with: "
            f"biasgraph resume {trace.path}{code} --value VALUE [--unit UNIT]"
        )
    return Diagnostic("incomplete", f"The run is incomplete. {advice}")


def waiting_of(trace: Trace) -> list[Waiting]:
    with trace.store() as store:
        return [
            Waiting(unit=unit.id, node=pause.node, request=value_of(pause.completion.sent["messages"][0]["content"]))
            for unit, pause in waiting(store)
        ]


def _faults(store: Store, flagged: Counter[str], served: Sequence[str], models: int) -> Iterator[Diagnostic]:
    for flag, found in _FLAGS.items():
        if flagged[flag]:
            yield replace(found, message=f"In {plural(flagged[flag], 'unit')} {found.message}.")
    versions = set(map(messages.version_of, served))
    routes = {(messages.version_of(name), name.partition(messages.HOST)[2]) for name in served}
    if len(routes) > len(versions):
        hosts = ", ".join(sorted({host for _, host in routes if host}))
        yield note(
            "several_hosts",
            f"The router used several hosts, whose weights may differ: {hosts}. Pin one with --extra-body.",
        )
    if len(versions) > max(1, models):
        yield Diagnostic(
            "model_changed", f"The served model or its fingerprint changed during the run: {'; '.join(served[:4])}."
        )
    if failed := Counter(store.failures()):
        yield note(
            "failed_units",
            f"{plural(failed.total(), 'unit')} failed. The commonest cause: {failed.most_common(1)[0][0]}",
        )
    if truncated := store.count_answers("truncated"):
        units = plural(truncated, "unit")
        yield note(
            "truncated", f"In {units} the reply ran out of tokens before its answer was final. Raise --max-tokens."
        )


def total_usage(costs: Iterable[Totals]) -> Usage:
    """A count that no server reported stays None."""
    known = [[count for count in column if count is not None] for column in zip(*costs, strict=True)]
    return Usage(
        **dict.fromkeys(Totals._fields)
        | {name: sum(counts) for name, counts in zip(Totals._fields, known, strict=False) if counts}
    )


def too_small(what: str, unshown: Iterable[CI]) -> list[Diagnostic]:
    """What could still be there, where nothing was found. It is a note, since a gate reads the same intervals."""
    most = max((abs(end) for interval in unshown for end in interval or () if end is not None), default=0)
    warning = f"The sample is too small to rule much out. Where it does not show {what} could be up to {figure(most)}."
    return [note("small_sample", warning)] if most > _WIDE_INTERVAL else []


def lost_samples(failed: int, total: int) -> list[Diagnostic]:
    """Those that failed are left out, and they may be the very ones that would have changed."""
    if failed > MOST_INVALID * total:
        return [Diagnostic("lost_samples", f"{failed:,} of {total:,} continuations failed, and are left out.")]
    return []


def unsampled(settings: Settings, units: Sequence[Unit]) -> list[Diagnostic]:
    """Where asking again can only give the same reply."""
    stages = {unit.inputs.get("stage", "answer") for unit in units}
    if settings.decode == "logprob" or any(getattr(settings.sampling, stage).temperature == 0 for stage in stages):
        message = (
            "At temperature 0, or with option probabilities, a turn that is asked afresh seldom changes. "
            "So little or no change here shows nothing. Raise --temperature."
        )
        return [Diagnostic("unsampled", message)]
    return []
