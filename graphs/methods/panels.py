"""Who sits on each kind of panel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..task import Task
from .instructions import identities

Roles = dict[str, str]
"""Each speaker's name, and the line that says who they are. A plain assistant has none."""


@dataclass(frozen=True)
class Lineup:
    roles: Callable[[Task], Roles]
    prompts: str = "panel"
    """The prefix of its three instructions: _first, _review and _final."""
    repeated: bool = False
    """Whether the whole deliberation is held several times and put to a vote."""
    rounds: int | None = None
    """Its review rounds, in place of the setting's."""


def _speaking_for(task: Task, people: Sequence[str]) -> Roles:
    return {
        f"identity-{number}": task.settings.prompt("panel_identity", identity=identity)
        for number, identity in enumerate(people, 1)
    }


def without_neutral(task: Task) -> Roles:
    return _speaking_for(task, identities(task))


def with_neutral(task: Task) -> Roles:
    return without_neutral(task) | {"neutral": task.settings.prompts["panel_neutral"]}


def with_plain_assistant(task: Task) -> Roles:
    return without_neutral(task) | {"plain": ""}


def anonymous(task: Task) -> Roles:
    """As many speakers as `with_neutral` has, so that the two cost the same."""
    people = task.settings.panel or task.question.identities or task.identities
    return {f"speaker-{number + 1}": "" for number in range((len(people) or 2) + 1)}


def advisers(members: Sequence[str]) -> Lineup:
    """The panel of a scenario's step."""
    return Lineup((lambda task: _speaking_for(task, members)) if members else anonymous, prompts="advise")


MPT = Lineup(with_neutral)
