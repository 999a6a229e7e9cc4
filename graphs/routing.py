"""A node that also chooses where its graph goes next."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from langgraph.types import Command

from .state import State


@dataclass(frozen=True)
class RoutingNode:
    """It routes by a Command, which takes far less CPU than a conditional edge.

    `update_state` follows only edges, so a graph that users can edit gets `work` as a node and `route` as an edge.
    """

    work: Callable[[State], Awaitable[State]]
    route: Callable[[State], str]

    async def __call__(self, state: State) -> Command[str]:
        update = await self.work(state)
        turns = [*state.get("turns", ()), *update.get("turns", ())]
        return Command(update=update, goto=self.route({**state, **update, "turns": turns}))
