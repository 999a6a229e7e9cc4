"""One call: a persona's action, the explicit probe, and the methods direct, debias and persona."""

from langgraph.graph import START, StateGraph

from ..ask import ask
from ..state import State
from ..task import Graph, current_task
from .instructions import Instruction, nothing


def single_call(instruction: Instruction = nothing, *, node: str = "answer") -> Graph:
    async def answer(state: State) -> State:
        task = current_task()
        reply = await ask(task.question, instruction=instruction(task), final=True)
        return {"decision": reply.decision}

    return StateGraph(State).add_node(node, answer).add_edge(START, node).compile()
