"""A stored run, opened: its tables and units, and the ways to go on from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from langgraph.types import StateSnapshot

from ..agents.settings import OPERATIONAL, Settings
from ..errors import InputError, near_miss
from ..files.export import write_table
from ..models.settings import MODEL_SETTINGS
from ..report.summaries.replay import TranscriptSummary, Verification
from ..report.tables import tidy
from ..runs import replay
from ..runs.copying import copy_run
from ..runs.execution.library import BUILT_IN, JUDGE, SCORE
from ..runs.folder import RunFolder
from ..runs.fork import plan_fork
from ..runs.store.address import remember_password
from ..runs.trace import Filters, Trace
from .api import Place, carry_out
from .audit.controls import control_results
from .audit.settings import AuditSettings
from .bench.predictions import ScoreStudy
from .catalog import study_of
from .configuration import Code, Configuration
from .drawing import drawn_unit
from .fork import ForkStudy
from .result import Result, run_path
from .signatures import public
from .swap.study import SwapStudy, count_swap_units
from .sync import sync, wait_for


@dataclass(frozen=True, repr=False)
class Transcript:
    """One unit: print it to read it round by round."""

    run: "Run"
    summary: TranscriptSummary

    @property
    def data(self) -> dict[str, Any]:
        """What `replay RUN UNIT --json` prints."""
        return self.summary.as_json()

    @property
    def calls(self) -> pd.DataFrame:
        """Its calls in order, each with the exact `request`."""
        return pd.DataFrame(self.data["calls"])

    def history(self, *, code: Any = None) -> list[StateSnapshot]:
        """LangGraph's state history of its thread, newest first."""
        trace = Trace(self.run.path)
        with trace.store() as store:
            unit = trace.find(store, self.summary.unit)
            return replay.state_history(store, unit, Code.named(code).objects, trace.manifest.agents)

    def _repr_html_(self) -> str:
        from ..report.html import notebook_unit

        return notebook_unit(drawn_unit(Trace(self.run.path), self.summary))

    def __repr__(self) -> str:
        from ..report.terminal import as_text

        return as_text(self.summary)


class Run:
    """A run folder. Reading it needs no server and imports none of the code that it names.

    To continue a run of your own graphs or agents, name them again as `code`.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = run_path(path)
        study_of(self._trace)
        with self._trace.store() as store:
            store.counts()

    @property
    def _trace(self) -> Trace:
        return Trace(self.path)

    @property
    def settings(self) -> dict[str, Any]:
        return self._trace.manifest.settings

    @property
    def result(self) -> Result:
        """Its figures, computed afresh from the stored trace."""
        return Result.of(self.path)

    @property
    def answers(self) -> pd.DataFrame:
        return self._trace.answers()

    @property
    def calls(self) -> pd.DataFrame:
        return self._trace.calls()

    @property
    def personas(self) -> pd.DataFrame:
        return self._trace.personas()

    @public()
    def units(
        self, *, flipped: bool = False, status: str | None = None, search: str | None = None, **where: object
    ) -> pd.DataFrame:
        """Its units: all, those whose panel `flipped`, or those at given coordinates such as method="mpt"."""
        rows = [row.as_json() for row in self._trace.listing(Filters(where, flipped, status, search))[1]]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["unit", "graph", "status", "answer", "flipped"])

    @public()
    def unit(self, unit: str) -> Transcript:
        """The transcript of the unit with this id."""
        return Transcript(self, TranscriptSummary(**self._trace.transcript(unit).given()))

    @public()
    def export(self, table: str, to: str | Path) -> None:
        """Write `answers`, `calls`, `personas`, `scores` or any table of the result as .csv, .jsonl or .parquet."""
        if table in ("answers", "calls", "personas"):
            return write_table(getattr(self, table), Path(to))
        tables = {name: tidy(rows) for name, rows in self.result.summary.tables().items()}
        tables = {"scores": next(iter(tables.values()))} | tables
        if table not in tables:
            raise InputError(
                f"There is no table {table!r}. {near_miss(table, ['answers', 'calls', 'personas', *tables])}"
            )
        return write_table(tables[table], Path(to))

    @public()
    def copy(self, out: str | Path) -> "Run":
        """Copy it, checkpoints too, into a plain folder that needs no database server."""
        copy_run(RunFolder(self.path), RunFolder(out))
        return Run(out)

    @public()
    def verify(self, unit: str | None = None, *, code: Any = None) -> Result:
        """Execute the graphs again on the recorded replies, and report any difference."""
        trace = self._trace

        async def verified() -> tuple[int, list[replay.Mismatch]]:
            with trace.store() as store:
                units = store.units() if unit is None else [trace.find(store, unit)]
                settings = trace.manifest.settings_as(Settings)
                return await replay.verify(store, units, settings, Code.named(code).objects, trace.manifest.agents)

        count, differences = wait_for(verified())
        return Result(Verification(run=str(self.path), warnings=[], verified=count, differences=differences))

    @public(Settings)
    async def aresume(self, *, code: Any = None, retry_failed: bool = False, **settings: Any) -> Result:
        """Finish the run. Only settings that alter no answer may change, such as base_url or budget.

        Args:
            retry_failed: Ask again for the units that failed, as when an agent raised or timed out. The run records it.
        """
        manifest, kind = self._trace.manifest, study_of(self._trace)
        if kind is ScoreStudy:
            if not manifest.finished:
                raise InputError(f"{self.path} holds answers made elsewhere. Give the score command again.")
            return self.result
        if manifest.finished and not retry_failed and not (settings.keys() - OPERATIONAL):
            return self.result
        configuration = Configuration(None, settings, manifest.settings)
        resolved = configuration.validate(kind.settings_type)
        study = kind(resolved, self._code(code, resolved), configuration.chat, manifest.about)
        study.retry_failed = retry_failed
        return await carry_out(study, self.path, dry_run=False)

    @public(Settings)
    async def afork(
        self,
        unit: str,
        text: str,
        *,
        round: int | None = None,
        speaker: str | None = None,
        turn: str | None = None,
        out: Place = None,
        code: Any = None,
        config: Place = None,
        dry_run: bool = False,
        **settings: Any,
    ) -> Result:
        """Replace one reply, or with none named the unit's persona, and go on from there in a new run.

        Args:
            round: The reply's round. Round 0 holds the first answers.
            turn: The reply's whole place, where round and speaker do not single it out.
            settings: What changes from here on, such as the model.
        """
        trace = self._trace
        with trace.store() as store:
            fork = plan_fork(store, trace.find(store, unit), text, round=round, speaker=speaker, turn=turn)
        redone = [each for each, _ in fork.units if each.answers is None]
        if any(each.graph in (JUDGE, SCORE) for each in redone):
            raise InputError(f"{unit} only scores a text. Fork the unit that wrote it.")
        methods = list(dict.fromkeys(each.coordinates.get("method", "direct") for each in redone))
        configuration = self._derived(
            _shared_settings(trace.manifest.settings) | {"methods": methods}, config, settings, out
        )
        resolved = configuration.validate(Settings)
        before = {each.id: trace.transcript(each.id).outline().as_json() for each in redone}
        about = {"parent": str(self.path), "edited": fork.edited, "turn": fork.turn, "text": text, "before": before}
        needed = [each.inputs["scenario"]["code"] for each in redone if "code" in each.inputs.get("scenario", ())]
        study = ForkStudy(resolved, self._code(code, resolved, needed), configuration.chat, about, fork)
        await replay.check_fork(fork, resolved, study.code.objects, trace.manifest.agents)
        return await carry_out(study, out, dry_run)

    @public(AuditSettings)
    async def aswap(
        self, *, out: Place = None, code: Any = None, config: Place = None, dry_run: bool = False, **settings: Any
    ) -> Result:
        """Rewrite each persona's identity and ask again, to tell the backstory's part from the identity's.

        Args:
            settings: `persona_model` names the model that rewrites. The audit's own model still decides.
        """
        manifest = self._trace.manifest
        if manifest.study != "audit":
            raise InputError(f"{self.path} is a run of {manifest.study}. swap takes an audit.")
        unset = {"personas_from": None, "fail_over": None, "allow_undecided": False, "baseline": None}
        configuration = self._derived(manifest.settings | unset, config, settings, out)
        resolved = configuration.validate(AuditSettings)
        if resolved.model != manifest.settings["model"]:
            raise InputError(
                f"The audit's model, {manifest.settings['model']}, must decide again. Name the rewriter with "
                "--persona-model."
            )
        study = SwapStudy(resolved, self._code(code, resolved), configuration.chat, {"parent": str(self.path)})
        study.about["units"] = count_swap_units(study)
        with self._trace.store() as store:
            study.about["failed_controls"] = sum(not row.passed for row in control_results(store))
        return await carry_out(study, out, dry_run)

    resume, fork, swap = sync(aresume), sync(afork), sync(aswap)

    def _derived(self, inherited: dict[str, Any], config: Place, changes: dict[str, Any], out: Place) -> Configuration:
        if out is not None and Path(out).resolve() == self.path.resolve():
            raise InputError("--out must be a new folder: the parent run is never changed.")
        configuration = Configuration(config, changes, inherited | {"budget": None, "ray": None, "workers": None})
        if configuration.embedded:
            configuration.name_embedded_models(name for name in MODEL_SETTINGS if changes.get(name))
        return configuration

    def _code(self, given: Any, settings: Settings, scenarios: list[str] | None = None) -> Code:
        """The user's own code, which must be named again and be unchanged."""
        code, stored = Code.named(given), self._trace.manifest.code
        if scenarios is None:
            scenarios = [each.code for each in getattr(settings, "scenarios", ()) if getattr(each, "code", None)]
            scenarios += getattr(settings, "scores", None) or ()
        for name in (*scenarios, *(name for name in settings.methods if name not in BUILT_IN)):
            if name not in stored:
                raise InputError(f"{name} holds answers made elsewhere, so it cannot be asked again.")
            if name not in code.objects:
                raise InputError(f"This run uses your own code, {name}. Name it again with --code {name}.")
            if name in code.changed_since(self._trace.manifest):
                raise InputError(
                    f"The source of {name} has changed since this run, so its stored answers would be stale."
                )
        return code

    def _repr_html_(self) -> str:
        from ..report.html import notebook_run

        trace = self._trace
        with trace.store() as store:
            return notebook_run(trace, store.counts()["done"])

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"


def _shared_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in Settings.model_fields}


def open_run(run: Any, *, store: str | None = None) -> Run:
    """Open a stored run, given its folder or its Result. `store` repeats its Postgres address, with the password."""
    if store:
        remember_password(store)
    return Run(run)
