"""The LangGraph state machines, one to a file, and the parts to build your own from."""

from ..scenarios.steps import Panel
from .action import action, persona
from .ask import ask
from .methods.mpt import conclude, review_round
from .state import ScenarioState, State
from .task import Reply, current_task

__all__ = [
    "Panel",
    "Reply",
    "ScenarioState",
    "State",
    "action",
    "ask",
    "conclude",
    "current_task",
    "persona",
    "review_round",
]
