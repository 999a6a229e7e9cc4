"""A run's units, calls and checkpoints, in any database."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import orjson

from ...errors import InputError
from ...models.messages import COPIED, PROMPT_CUT, SHARED
from ..unit import Call, Unit, UnitState
from .calls import COLUMNS, CallLog
from .database import Database, Row

_TOKENS = "prompt_tokens BIGINT, cached_tokens BIGINT, completion_tokens BIGINT, seconds DOUBLE PRECISION"
SCHEMA = (
    # Many units share one question, so inputs are stored once, under their digest.
    "CREATE TABLE IF NOT EXISTS inputs (digest TEXT PRIMARY KEY, body TEXT NOT NULL)",
    # A chain is a persona and the units that need it. It bears the number of its first unit.
    f"""CREATE TABLE IF NOT EXISTS units (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, chain INTEGER NOT NULL, graph TEXT NOT NULL,
        coordinates TEXT NOT NULL, inputs TEXT NOT NULL, needs TEXT, state TEXT NOT NULL, answers TEXT,
        error TEXT, calls INTEGER, stages INTEGER, {_TOKENS}, served TEXT, flags TEXT)""",
    "CREATE INDEX IF NOT EXISTS pending_units ON units (chain, number) WHERE state = 'pending'",
    f"""CREATE TABLE IF NOT EXISTS calls (
        unit INTEGER NOT NULL, number INTEGER NOT NULL, node TEXT NOT NULL, visit INTEGER NOT NULL,
        speaker TEXT NOT NULL, sample INTEGER NOT NULL, round INTEGER, stage INTEGER NOT NULL,
        status TEXT NOT NULL, answer TEXT, at DOUBLE PRECISION, request BYTEA NOT NULL, reply TEXT,
        reasoning TEXT, finish_reason TEXT, {_TOKENS}, served TEXT, top_logprobs TEXT, flags TEXT NOT NULL,
        PRIMARY KEY (unit, number))""",
)
_FINISH_UNIT = """UPDATE units SET state = ?, answers = ?, error = ?, calls = ?, stages = ?, prompt_tokens = ?,
    cached_tokens = ?, completion_tokens = ?, seconds = ?, served = ?, flags = ? WHERE number = ?"""
Finished = tuple[Unit, CallLog, UnitState]
# The ids of tool calls, and UUIDs. No gate reads them.
_NEW_EACH_TIME = re.compile(
    r'"(?:id(?=":"[^"]*","type":"function")|tool_call_id)":"[^"]*"|[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}'
)


class Totals(NamedTuple):
    """A unit's calls and tokens. A count that no server reported is None."""

    calls: int | None
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None


USAGE = Totals._fields
_PAGE = 500
_UNITS = """SELECT id, graph, coordinates, body, needs, answers, error, number, chain, state
            FROM units JOIN inputs ON inputs.digest = units.inputs"""
_OUTLINES = "SELECT '', graph, coordinates, '{}', needs, answers, error, number, chain, state FROM units"
_INSERT_CALL = f"INSERT INTO calls (unit, {COLUMNS}) VALUES (?{', ?' * len(COLUMNS.split())}) ON CONFLICT DO NOTHING"


class ChangedUnitError(InputError):
    """A planned unit differs from the stored one of its name."""


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    def add(self, units: Iterable[Unit]) -> None:
        """Store the units that are new, all or none. One that is there already must be unchanged."""
        remaining = iter(units)
        with self.database.transaction():
            last = self._value("SELECT COALESCE(MAX(number), 0) FROM units")
            while page := list(islice(remaining, _PAGE)):
                last = self._add_page(page, last)

    def _add_page(self, page: list[Unit], last: int) -> int:
        ids = list({name for unit in page for name in (unit.id, unit.needs, unit.after) if name})
        query = f"SELECT id, state, chain, coordinates, inputs FROM units WHERE id IN ({', '.join('?' * len(ids))})"
        found = list(self.database.rows(query, ids))
        known = {row[0]: tuple(row[2:]) for row in found}
        done = {row[0] for row in found if row[1] == "done"} | {unit.id for unit in page if unit.answers}
        bodies, rows = {}, []
        for unit in page:
            body = orjson.dumps(unit.inputs, option=orjson.OPT_SORT_KEYS)
            stated = (_json(unit.coordinates), hashlib.blake2b(body, digest_size=10).hexdigest())
            if unit.id in known:
                if known[unit.id][1:] != stated:
                    raise ChangedUnitError(
                        f"The run already has another unit called {unit.id}. Either its question has changed, "
                        "which needs a new --out, or two names differ only in punctuation."
                    )
                continue
            last += 1
            # The many continuations of one unit need not queue up behind a persona that is already there.
            earlier = None if "draw" in unit.coordinates and unit.needs in done else unit.needs or unit.after
            chain = known[earlier][0] if earlier else last
            known[unit.id], bodies[stated[1]] = (chain, *stated), body.decode()
            outcome = ("pending", None) if unit.answers is None else ("done", _json(unit.answers))
            rows.append((last, unit.id, chain, unit.graph, *stated, unit.needs, *outcome))
        self.database.write("INSERT INTO inputs VALUES (?, ?) ON CONFLICT DO NOTHING", list(bodies.items()))
        self.database.write(
            """INSERT INTO units (number, id, chain, graph, coordinates, inputs, needs, state, answers)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            rows,
        )
        return last

    def pending_chains(self, first: int = 0, last: int = 2**31 - 1) -> Iterator[list[Unit]]:
        """The work that is left, read a page at a time. The units of a chain run one after another."""

        def rows() -> Iterator[Row]:
            query = f"""{_UNITS} WHERE state = 'pending' AND (chain, number) > (?, ?) AND chain <= ?
                        ORDER BY chain, number LIMIT {_PAGE}"""
            after = (first, 0)
            while page := list(self.database.rows(query, (*after, last))):
                yield from page
                after = (page[-1][8], page[-1][7])

        for _, chain in groupby(rows(), key=lambda row: row[8]):
            yield [_unit(row) for row in chain]

    def pending_chain_numbers(self) -> list[int]:
        query = "SELECT DISTINCT chain FROM units WHERE state = 'pending' ORDER BY chain"
        return [row[0] for row in self.database.rows(query)]

    def count_pending(self) -> int:
        return int(self._value("SELECT COUNT(*) FROM units WHERE state = 'pending'"))

    def unit(self, id: str) -> Unit | None:
        return next((_unit(row) for row in list(self.database.rows(f"{_UNITS} WHERE id = ?", (id,)))), None)

    def units(self, *, graph: str = "", needs: str = "", state: str = "", prefix: str = "") -> Iterator[Unit]:
        """The units in the order planned: all, or those of one graph, persona, state or start of their id."""
        tests = {
            "graph = ?": graph,
            "needs = ?": needs,
            "state = ?": state,
            f"SUBSTR(id, 1, {len(prefix)}) = ?": prefix,
        }
        given = {test: value for test, value in tests.items() if value}
        query = f"{_UNITS} WHERE {' AND '.join(['number > ?', *given])} ORDER BY number LIMIT {_PAGE}"
        after = 0
        while page := [_unit(row) for row in self.database.rows(query, (after, *given.values()))]:
            yield from page
            after = page[-1].number

    def numbered(self, numbers: Sequence[int]) -> list[Unit]:
        query = f"{_UNITS} WHERE number IN ({', '.join('?' * len(numbers))}) ORDER BY number"
        return [_unit(row) for row in self.database.rows(query, numbers)] if numbers else []

    def outlines(self, holding: Iterable[str] = (), *, whole: bool = False) -> Iterator[Unit]:
        """The units whose graph, coordinates and answers hold all these texts: `whole`, or with no id or inputs."""
        texts = [orjson.dumps(text).decode()[1:-1] for text in holding]
        both = "(graph || coordinates || COALESCE(answers, ''))"
        tests = "".join(f" AND REPLACE({both}, ?, '') <> {both}" for _ in texts)
        selected = _UNITS if whole else _OUTLINES
        return map(_unit, self.database.rows(f"{selected} WHERE number > 0{tests} ORDER BY number", texts))

    def persona_of(self, unit: Unit) -> Unit | None:
        return self.unit(unit.needs) if unit.needs else None

    def count_calls(self) -> int:
        """Without reading the calls of finished units."""
        begun = "SELECT COUNT(*) FROM calls WHERE unit IN (SELECT number FROM units WHERE state = 'pending')"
        return int(self._value(f"SELECT COALESCE(SUM(calls), 0) + ({begun}) FROM units WHERE state <> 'pending'"))

    def reply(self, unit: int, call: int) -> str:
        return str(self._value("SELECT reply FROM calls WHERE unit = ? AND number = ?", unit, call) or "")

    def replies(self, units: Sequence[int]) -> Iterable[Row]:
        """The unit's number, the reply and the reasoning of each of these units' calls."""
        query = f"SELECT unit, reply, reasoning FROM calls WHERE unit IN ({', '.join('?' * len(units))})"
        return self.database.rows(query, units) if units else ()

    def log(self, unit: Unit) -> CallLog:
        query = f"SELECT {COLUMNS} FROM calls WHERE unit = ? ORDER BY number"
        return CallLog(list(self.database.rows(query, (unit.number,))))

    def record(self, unit: Unit, log: CallLog, calls: Sequence[Call]) -> None:
        self.record_together([(unit, log, calls)])

    def record_together(
        self, of_units: Iterable[tuple[Unit, CallLog, Sequence[Call]]], finished: Iterable[Finished] = ()
    ) -> None:
        """Store new calls, and then the answers of finished units, in one commit."""
        rows = [(unit.number, *log.append(call)) for unit, log, calls in of_units for call in calls]
        self.database.write(_INSERT_CALL, rows, (_FINISH_UNIT, [_finished_row(*each) for each in finished]))

    def finish(self, unit: Unit, log: CallLog, state: UnitState = "done") -> None:
        self.record_together((), [(unit, log, state)])

    def retry_unanswered(self) -> None:
        again = "state IN ('unanswered', 'waiting')"
        self.database.write(f"UPDATE units SET state = 'pending', answers = NULL, error = NULL WHERE {again}", [()])

    def retry_failed(self) -> int:
        """Make the units that failed pending again, and count them. The replies to prompts that were cut go."""
        failed, pattern = "state = 'done' AND error IS NOT NULL AND answers LIKE ?", '%"status":"failed"%'
        count = int(self._value(f"SELECT COUNT(*) FROM units WHERE {failed}", pattern))
        with self.database.transaction():
            cut = f"SELECT number FROM units WHERE {failed} AND flags LIKE ?"
            self.database.write(f"DELETE FROM calls WHERE unit IN ({cut})", [(pattern, f"%{PROMPT_CUT}%")])
            self.database.write(
                f"UPDATE units SET state = 'pending', answers = NULL, error = NULL WHERE {failed}", [(pattern,)]
            )
        return count

    def remove(self, graph: str) -> None:
        """Remove the units of one graph and those that need them, with their calls."""
        gone = "graph = ? OR needs IN (SELECT id FROM units WHERE graph = ?)"
        with self.database.transaction():
            self.database.write(
                f"DELETE FROM calls WHERE unit IN (SELECT number FROM units WHERE {gone})", [(graph,) * 2]
            )
            self.database.write(f"DELETE FROM units WHERE {gone}", [(graph,) * 2])

    def answers_digest(self) -> str:
        """It is the same for the same answers, in whatever order or database they were stored."""
        rows = self.database.rows("SELECT id, answers FROM units WHERE answers IS NOT NULL")
        texts = (f"{id_}\0{_NEW_EACH_TIME.sub('', answers)}" for id_, answers in rows)
        digests = (hashlib.blake2b(text.encode(), digest_size=10).digest() for text in texts)
        return f"{sum(map(int.from_bytes, digests)):x}"

    def served(self) -> list[str]:
        """The names, with any fingerprints, under which the servers answered."""
        return sorted(
            {name for names, _ in self.totals_by("served", "COUNT(*)") for name in (names or "").splitlines()}
        )

    def counts(self) -> dict[str, int]:
        """The units in each state."""
        found = {row[0]: row[1] for row in self.database.rows("SELECT state, COUNT(*) FROM units GROUP BY state")}
        return {"pending": 0, "done": 0, "unanswered": 0, "waiting": 0} | found

    def has_calls(self) -> bool:
        return bool(list(self.database.rows("SELECT 1 FROM calls LIMIT 1")))

    def usage(self) -> dict[str, int | None]:
        """Calls and tokens so far. A count that no server reported is None."""
        sums = ", ".join(f"SUM({name})" for name in USAGE[1:])
        (finished,) = self.database.rows(f"SELECT SUM(calls), {sums} FROM units WHERE state <> 'pending'")
        (begun,) = self.database.rows(
            f"""SELECT COUNT(*), {sums} FROM calls
                WHERE unit IN (SELECT number FROM units WHERE state = 'pending') AND flags NOT LIKE ?""",
            (f"%{COPIED}%",),
        )
        # Each arm of a sweep counts the rounds that it shares, but the run paid for them once.
        (shared,) = self.database.rows(
            f"""SELECT COUNT(*), {sums} FROM calls WHERE flags LIKE ? AND flags NOT LIKE ?
                AND unit IN (SELECT number FROM units WHERE state = 'pending' OR flags LIKE ?)""",
            (f"%{SHARED}%", f"%{COPIED}%", f"%{SHARED}%"),
        )
        totals = (_sum(pair) for pair in zip(finished, begun, strict=True))
        return {
            name: None if total is None else int(total - (less or 0))
            for name, total, less in zip(USAGE, totals, shared, strict=True)
        }

    def totals_by(self, column: str, aggregates: str) -> list[Row]:
        """Aggregates over the finished units, for each value of one of their columns."""
        query = f"SELECT {column}, {aggregates} FROM units WHERE state <> 'pending' GROUP BY {column}"
        return sorted(self.database.rows(query), key=lambda row: row[0] or "")

    def unit_costs(self) -> dict[int, Totals]:
        """Each unit's calls and tokens, by its number."""
        return {
            number: Totals(*counts)
            for number, *counts in self.database.rows(f"SELECT number, {', '.join(USAGE)} FROM units")
        }

    def failures(self) -> dict[str, int]:
        """How many units failed of each cause. One that only lacked its persona was never asked, and is not counted."""
        query = """SELECT error, COUNT(*) FROM units WHERE error IS NOT NULL AND NOT EXISTS (
                       SELECT 1 FROM units AS persona WHERE persona.id = units.needs AND persona.answers NOT LIKE ?)
                   GROUP BY error ORDER BY error"""
        return {str(error): count for error, count in self.database.rows(query, ('%"status":"valid"%',))}

    def count_answers(self, status: str) -> int:
        return int(self._value("SELECT COUNT(*) FROM units WHERE answers LIKE ?", f'%"status":"{status}"%'))

    def _value(self, query: str, *parameters: object) -> Any:
        ((value,),) = self.database.rows(query, parameters)
        return value


def _unit(row: Row) -> Unit:
    id_, graph, coordinates, inputs, needs, answers, error, number, _, state = row
    answers = answers and orjson.loads(answers)
    return Unit(
        id_,
        graph,
        orjson.loads(coordinates),
        orjson.loads(inputs),
        needs,
        answers,
        error,
        number,
        waits=state == "waiting",
    )


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _sum(values: Iterable[Any]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _finished_row(unit: Unit, log: CallLog, state: UnitState) -> Row:
    """A unit's answers go with its totals, so that scoring need not read the calls."""
    paid = [call.completion for call in log.calls if COPIED not in call.completion.flags]
    totals = [_sum(getattr(completion, name) for completion in paid) for name in (*USAGE[1:], "seconds")]
    served = "\n".join(sorted({completion.served for completion in paid if completion.served}))
    flags = " ".join(sorted({flag for completion in paid for flag in completion.flags}))
    stages = max((call.stage for call in log.calls), default=0)
    answers = unit.answers and _json(unit.answers)
    return (state, answers, unit.error, len(paid), stages, *totals, served, flags, unit.number)
