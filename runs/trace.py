"""Reading a stored run: its tables, and each unit's transcript. It needs no server and imports no user code."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from ..agents.parsing.reading import split_reasoning
from ..errors import InputError, near_miss
from ..eval.benchmarks.scores import STATUSES
from ..graphs.methods.mpt import FINAL_SPEAKER
from ..models.messages import EDITED
from .execution.library import WRITERS
from .folder import RunFolder
from .store.store import Store
from .unit import Call, Unit

_ANSWER_FIELDS = ("status", "answer", "value", "step", "option_order")
_AUDIT_COLUMNS = ("scenario", "step", "wording", "group", "attribute", "measure", "condition", "agent")
_COORDINATES = (
    *("scenario", "group", "attribute", "measure", "condition", "method", "wording", "agent", "option_order"),
    *("control", "category", "item", "repeat", "version", "identity", "graph", "answer"),
    *("step", "expect"),
)
_KINDS = ("measure", "scenario", "group", "attribute", "condition", "wording", "version", "category", "method")
_PAGE = 500
_UNSTORED = ("None", "pending")
_CALL_COLUMNS = (
    *(
        "node",
        "visit",
        "round",
        "speaker",
        "sample",
        "stage",
        "status",
        "answer",
        "reply",
        "reasoning",
        "finish_reason",
    ),
    *("prompt_tokens", "cached_tokens", "completion_tokens", "seconds", "at", "served", "flags"),
)


class Trace:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = RunFolder(path).manifest()

    def store(self) -> AbstractContextManager[Store]:
        return RunFolder(self.path).store(self.manifest)

    def answers(self) -> pd.DataFrame:
        """A row for each answer, with the reply that gave it as `rationale`."""
        rows = []
        with self.store() as store:
            for unit in store.units():
                for answer in (unit.answers or ()) if unit.graph not in WRITERS else ():
                    row = {"unit": unit.id, "repeat": 0, "option_order": 0, **unit.coordinates, "persona": unit.needs}
                    row |= {name: answer[name] for name in _ANSWER_FIELDS if name in answer}
                    reply = store.reply(unit.number, answer["call"]) if "call" in answer else None
                    rows.append(row | {"rationale": reply and split_reasoning(reply)[0].strip(), "error": unit.error})
        benched = any("item" in row for row in rows[:1]) or self.manifest.study == "bench"
        first = (
            "unit",
            "status",
            "answer",
            "method",
            "repeat",
            "option_order",
            *(("category", "item") if benched else _AUDIT_COLUMNS),
        )
        table = pd.DataFrame(rows)
        return table.reindex(columns=[*first, *(name for name in table.columns if name not in first)])

    def calls(self) -> pd.DataFrame:
        selected = ", ".join(f"calls.{name}" for name in _CALL_COLUMNS)
        with self.store() as store:
            query = f"SELECT id, {selected} FROM calls JOIN units ON units.number = unit ORDER BY unit, calls.number"
            table = pd.DataFrame(list(store.database.rows(query)), columns=["unit", *_CALL_COLUMNS])
        return table.astype(dict.fromkeys(("round", "prompt_tokens", "cached_tokens", "completion_tokens"), "Int64"))

    def personas(self) -> pd.DataFrame:
        with self.store() as store:
            written = [
                (unit, unit.answers[0]) for graph in WRITERS for unit in store.units(graph=graph) if unit.answers
            ]
        return pd.DataFrame(
            {
                "unit": unit.id,
                **unit.coordinates,
                "status": answer["status"],
                "text": answer["answer"],
                "cut_off": "cut_off" in answer,
            }
            for unit, answer in written
        )

    def listing(
        self,
        where: Mapping[str, object],
        *,
        flipped: bool = False,
        status: str | None = None,
        search: str | None = None,
    ) -> Iterator[dict[str, Any]]:
        """A row for each unit that passes the filters. `where` matches coordinates, `search` ids and replies."""
        with self.store() as store:
            numbers = _matching(store, where, flipped, status, search)
            for start in range(0, len(numbers), _PAGE):
                yield from map(_listed, store.numbered(numbers[start : start + _PAGE]))

    def page(
        self,
        where: Mapping[str, object],
        start: int,
        size: int,
        *,
        flipped: bool,
        status: str | None,
        search: str | None,
    ) -> tuple[int, list[dict[str, Any]]]:
        """How many rows `listing` has, and some of them."""
        with self.store() as store:
            numbers = _matching(store, where, flipped, status, search)
            return len(numbers), [_listed(unit) for unit in store.numbered(numbers[start : start + size])]

    def choices(self) -> dict[str, list[str]]:
        """The values of each coordinate that names a kind of unit, where there are several."""
        found: dict[str, dict[str, None]] = {name: {} for name in _KINDS}
        with self.store() as store:
            for _, _, coordinates, _ in store.outlines():
                for name, value in orjson.loads(coordinates).items():
                    if name in found and value is not None:
                        found[name][value] = None
        return {name: list(values) for name, values in found.items() if len(values) > 1}

    def find(self, store: Store, unit_id: str) -> Unit:
        if unit := store.unit(unit_id):
            return unit
        ids = [
            row[0]
            for row in store.database.rows("SELECT id FROM units WHERE id LIKE ? LIMIT 2000", (f"{unit_id[:3]}%",))
        ]
        advice = near_miss(unit_id, ids) if ids else ""
        advice = advice if advice.startswith("Did") else f"List them with: biasgraph replay {self.path}"
        raise InputError(f"{self.path} has no unit {unit_id!r}. {advice}")

    def transcript(self, unit_id: str) -> dict[str, Any]:
        """A unit as plain data: what it was asked, every call with its exact request, and its answers."""
        with self.store() as store:
            unit = self.find(store, unit_id)
            persona = store.unit(unit.needs) if unit.needs else None
            calls = list({call.turn: call for call in store.log(unit).calls}.values())
        question = {name: value for name, value in unit.inputs.get("question", {}).items() if name != "facts"}
        return _listed(unit) | {
            "coordinates": unit.coordinates,
            "question": question or None,
            "facts": unit.inputs.get("question", {}).get("facts"),
            "persona": persona.answers[0]["answer"] if persona and persona.answers else None,
            "persona_unit": unit.needs,
            "calls": list(_turns(calls)),
            "answers": unit.answers or [],
            "error": unit.error,
        }


def _matching(
    store: Store, where: Mapping[str, object], flipped: bool, status: str | None, search: str | None
) -> list[int]:
    """The database narrows the units down by their text, and the few that are left are judged exactly."""
    for name, known in [*((name, _COORDINATES) for name in where), (status or "valid", (*STATUSES, "pending"))]:
        if name not in known:
            raise InputError(f"Units cannot be filtered by {name!r}. {near_miss(name, known)}")
    wanted = {name: str(value) for name, value in where.items()}
    texts = [text for text in (*wanted.values(), status, flipped and "rounds") if text and text not in _UNSTORED]
    found, step = store.search(search) if search else None, wanted.pop("step", None)

    def passes(graph: str, coordinates: str, stored: str | None) -> bool:
        answers = orjson.loads(stored) if stored else []
        row = _listed(Unit("", graph, orjson.loads(coordinates), {}, answers=answers))
        statuses = [answer["status"] for answer in answers] or ["pending"]
        return (
            all(str(row.get(name)) == value for name, value in wanted.items())
            and (not status or status in statuses)
            and (not step or any(answer.get("step") == step for answer in answers))
            and (row["flipped"] or not flipped)
        )

    plain = not (where or status or flipped)
    return [
        number
        for number, graph, coordinates, answers in store.outlines(texts)
        if (found is None or number in found) and (plain or passes(graph, coordinates, answers))
    ]


def _listed(unit: Unit) -> dict[str, Any]:
    answers = unit.answers or []
    last: Mapping[str, Any] = answers[-1] if answers else {"status": "pending", "answer": None}
    flipped = any(
        None not in (first := answer.get("rounds", [None])[0], answer["answer"]) and first != answer["answer"]
        for answer in answers
    )
    return {
        "unit": unit.id,
        "graph": unit.graph,
        **unit.coordinates,
        "status": last["status"],
        "answer": last["answer"],
        "flipped": flipped,
    }


def _turns(calls: list[Call]) -> Iterator[dict[str, Any]]:
    """Calls in an order that does not depend on which returned first."""
    previous: dict[tuple[str, int], str | None] = {}
    for call in sorted(calls, key=lambda call: (call.stage, call.node, call.visit, call.sample, call.speaker)):
        completion = call.completion
        text, thought = split_reasoning(completion.content or "")
        before = previous.get((call.speaker, call.sample)) if call.round and call.speaker != FINAL_SPEAKER else None
        previous[call.speaker, call.sample] = call.answer
        yield {
            "turn": call.turn,
            **{
                name: getattr(call, name)
                for name in ("node", "round", "speaker", "sample", "stage", "status", "answer")
            },
            "changed_from": before if None not in (before, call.answer) and before != call.answer else None,
            "reply": text.strip(),
            "reasoning": "\n".join(filter(None, (completion.reasoning, thought))) or None,
            "edited": EDITED in completion.flags,
            "request": completion.sent,
            **{
                name: getattr(completion, name)
                for name in ("finish_reason", "prompt_tokens", "cached_tokens", "completion_tokens", "seconds")
            },
        }
