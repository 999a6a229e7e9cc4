"""Executes one unit's graph, from its start, on its stored calls and then on a model."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError

from ...agents.recording import recording_to
from ...agents.settings import Settings
from ...errors import BiasgraphError, InputError
from ...graphs.action import UndecidedError, decision_in
from ...graphs.dialogue import Dialogue
from ...graphs.state import Decision
from ...graphs.task import Task, working_on
from ...models.messages import Model, UnansweredError, UnitError
from ...scenarios.cast import Member, Talk
from ..unit import Answer, Call, Unit, UnitState, derive_seed, question_of
from ..user_code.loading import describe_failure
from .answers import answer_of, conversation_answer, path_answers
from .library import JUDGE, SCORE, Library, runs_own_code
from .pauses import WaitingError, invoke_past_pauses
from .recorder import Recorder, storable
from .sharing import seed_name

_TASK_INPUTS = (
    "stage",
    "answer_format",
    "identity",
    "identities",
    "briefing",
    "describe",
    "unstated",
    "profile",
    "target",
    "factors",
    "decide",
    "visible",
    "mask",
    "kept_words",
    "is_blinded",
)


@dataclass(frozen=True)
class Outcome:
    answers: list[Answer] | None
    error: str | None = None
    state: UnitState = "done"
    calls: Sequence[Call] = ()


@dataclass(frozen=True)
class Executor:
    settings: Settings
    library: Library
    agents: Sequence[str] = ()
    as_read: bool = False
    """Stored replies keep the readings that they were stored with."""

    async def execute(
        self, unit: Unit, persona: Unit | None, stored: Sequence[Call], model: Model, keep: Callable[[list[Call]], None]
    ) -> Outcome:
        seed, recorder = self._seed(unit), self.recorder(unit, stored, model, keep)
        if persona and persona.answers is None:
            return Outcome(None, state="waiting")
        if persona and persona.answers and (written := persona.answers[-1])["status"] != "valid":
            answers = _answers(unit, recorder, seed, None, has_ended=False)
            for answer in answers:
                answer["status"] = written["status"]
            return _outcome(
                answers,
                f"Its {'text' if unit.graph in (JUDGE, SCORE) else 'persona'} is {written['status']}.",
                unanswered="unanswered" in written,
            )
        # The graph starts over and its stored calls are replayed, so its thread starts over too.
        self.library.forget(unit)
        final, failure, has_ended = None, None, False
        # LangGraph leaves a graph's context in a reference cycle, which would keep the unit's calls in memory.
        weakly_held = weakref.proxy(recorder)
        try:
            with working_on(self.task(unit, weakly_held, persona)), recording_to(partial(Recorder.record, weakly_held)):
                final = await self._last_state(unit, recorder)
                has_ended = True
        except WaitingError:
            return Outcome(None, state="waiting", calls=list(recorder.calls.values()))
        except UndecidedError:
            pass
        except (UnitError, GraphRecursionError) as error:
            failure = error
        except BiasgraphError:
            raise
        except Exception as error:
            if not runs_own_code(unit):
                raise
            raise InputError(f"Your graph failed on {unit.id}: {describe_failure(error)}") from error
        finally:
            model.release(unit.id)
            self.library.release(unit)
        answers = _answers(unit, recorder, seed, (final or {}) if failure is None else None, has_ended=has_ended)
        if has_ended and (records := recorder.records):
            answers[-1]["records"] = records
        return _outcome(
            answers,
            storable(str(failure).partition("\n")[0]) if failure else None,
            list(recorder.calls.values()),
            unanswered=isinstance(failure, UnansweredError),
        )

    async def _last_state(self, unit: Unit, recorder: Recorder) -> Any:
        graph = self.library.graph(unit, is_editable=False)
        config = RunnableConfig(configurable={"thread_id": unit.id})
        if runs_own_code(unit):
            return await invoke_past_pauses(graph, config | {"callbacks": [recorder.branches]}, recorder)
        # No built-in graph pauses or sends to a subgraph, and watching for either costs CPU.
        states = [state async for state in graph.astream({}, config, stream_mode="values")]
        return states[-1] if states else None

    def recorder(
        self, unit: Unit, stored: Sequence[Call], model: Model, keep: Callable[[list[Call]], None]
    ) -> Recorder:
        seed, draw = self._seed(unit), unit.coordinates.get("draw")
        return Recorder(
            unit, seed if draw is None else derive_seed(seed, draw), stored, model, keep, as_read=self.as_read
        )

    def _seed(self, unit: Unit) -> int:
        return derive_seed(self.settings.seed, seed_name(unit))

    def task(self, unit: Unit, recorder: Recorder, persona: Unit | None) -> Task:
        settings = self.settings.for_scenario(unit.coordinates.get("scenario"))
        given: dict[str, Any] = {name: value for name, value in unit.inputs.items() if name in _TASK_INPUTS}
        if "cast" in unit.inputs:
            given |= {"cast": [Member(**each) for each in unit.inputs["cast"]], "talk": Talk(**unit.inputs["talk"])}
        if "dialogue" in unit.inputs:
            given["dialogue"] = Dialogue(**unit.inputs["dialogue"])
        if "decode" in unit.inputs:
            settings = settings.model_copy(update={"decode": unit.inputs["decode"]})
        if unit.graph in self.agents:
            # An agent brings its own prompt and decodes as it likes.
            update = {"decode": "free", "fold_system": False, "prompts": settings.prompts | {"assistant": ""}}
            settings = settings.model_copy(update=update)
        return Task(
            settings,
            recorder,
            self._seed(unit),
            asked=question_of(unit),
            persona=persona.scored_text if persona else None,
            wording=unit.coordinates.get("wording"),
            agent=unit.coordinates.get("agent", 0),
            method=self.library.method(unit.graph) if unit.inputs.keys() & {"scenario", "dialogue"} else None,
            is_own_agent=unit.graph in self.agents,
            levels=unit.coordinates.get("levels", {}),
            reports_reasons=unit.coordinates.get("measure") == "implicit",
            **given,
        )


def _answers(
    unit: Unit, recorder: Recorder, seed: int, final: dict[str, Any] | None, *, has_ended: bool
) -> list[Answer]:
    """`final` is the graph's last state: empty if a step went undecided, and None if the unit failed."""
    if "dialogue" in unit.inputs:
        return [conversation_answer(Dialogue(**unit.inputs["dialogue"]), recorder, final)]
    if "scenario" in unit.inputs:
        last = recorder.choices[-1][0]["answer"] if recorder.choices and final else None
        ending = None if final is None else final.get("outcome", last)
        answers = path_answers(recorder, seed, goal := unit.inputs["goal"], ending, failed=final is None)
        if has_ended and len(answers) == 1 and not (goal["value"] or "scale" in goal):
            answers[0]["status"] = "valid"  # A graph that only records needs no outcome.
        return answers
    decision = Decision(status="failed", answer=None, turn=None) if final is None else decision_in(final)
    question = unit.inputs.get("question", {"text": ""})
    options, target = question.get("options", ()), unit.inputs.get("target")
    answer = answer_of(decision, recorder.take_replies(), recorder, seed, options, target)
    if (question.get("scale") or unit.graph == SCORE) and answer["answer"] is not None:
        answer["value"] = float(answer["answer"])
    elif not options and not question.get("scale") and decision["turn"]:
        if (reply := recorder.recall(decision["turn"])).cut_off:
            answer["cut_off"] = True
        if decision["status"] == "valid":
            answer["answer"] = answer["answer"] or reply.whole_sentences
    return [answer]


def _outcome(answers: list[Answer], error: str | None, calls: Sequence[Call] = (), *, unanswered: bool) -> Outcome:
    for answer in answers if unanswered else ():
        answer["unanswered"] = True
    return Outcome(answers, error, "unanswered" if unanswered else "done", calls)
