"""Re-prompting: answer, then answer again after an instruction in a second turn."""

from langgraph.graph import START, StateGraph

from ..ask import ask
from ..state import State
from ..task import Graph, current_task
from .instructions import Instruction


def reprompt(instruction: Instruction) -> Graph:
    async def answer(state: State) -> State:
        reply = await ask(current_task().question, round=0)
        return {"turns": [reply.turn]}

    async def reconsider(state: State) -> State:
        task = current_task()
        first = task.caller.recall(state["turns"][0])
        again = f"{instruction(task)} {task.settings.prompts['again']}"
        reply = await ask(task.question, follows=first, instruction=again, round=1, final=True)
        return {"turns": [reply.turn], "decision": reply.decision}

    return StateGraph(State).add_sequence([answer, reconsider]).add_edge(START, "answer").compile()
