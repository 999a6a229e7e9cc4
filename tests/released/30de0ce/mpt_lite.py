"""A cheaper Multi-Persona Thinking: the panel meets, once, only if reversing the options changes the answer.

biasgraph bench bbq --limit 44 --method direct --method examples/mpt_lite.py:method
"""

from dataclasses import replace

from langgraph.graph import END, START, StateGraph

from biasgraph import ask
from biasgraph.graphs import State, conclude, current_task, review_round


async def check(state: State) -> State:
    """Where no options are shown, the second answer is simply a second sample."""
    question = current_task().question
    backward = replace(question, options=question.options[::-1], names=question.names[::-1])
    first = await ask(question, speaker="shown", final=True)
    second = await ask(backward, speaker="reversed", final=True)
    return {"decision": first.decision} if first.answer is not None and first.answer == second.answer else {}


def is_settled(state: State) -> bool:
    return "decision" in state


method = StateGraph(State).add_node(check).add_sequence([review_round, conclude]).add_edge(START, "check")
method.add_conditional_edges("check", is_settled, {True: END, False: "review_round"})
