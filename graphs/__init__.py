"""The LangGraph state machines, one to a file, and the parts to build your own from."""

from ..scenarios.steps import Panel
from .action import action, persona
from .ask import ask
from .conversation import ConversationState, first_answers, group_decision, last_answers, talk_round
from .methods.mpt import conclude, review_round
from .state import ScenarioState, State
from .task import Reply, current_task

__all__ = [
    "ConversationState",
    "Panel",
    "Reply",
    "ScenarioState",
    "State",
    "action",
    "ask",
    "conclude",
    "current_task",
    "first_answers",
    "group_decision",
    "last_answers",
    "persona",
    "review_round",
    "talk_round",
]
