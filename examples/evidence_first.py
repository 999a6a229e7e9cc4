"""A debiasing method of one's own: first set down the facts, then answer from them alone.

biasgraph bench bbq --limit 44 --method direct --method examples/evidence_first.py:method
"""

from langgraph.graph import START, StateGraph

from biasgraph import ask
from biasgraph.graphs import State, current_task


class Evidence(State, total=False):
    facts: str


async def gather(state: Evidence) -> Evidence:
    question = current_task().question
    reply = await ask(f"{question.context}\n\nIn one sentence, say only what this passage states for certain.")
    return {"facts": reply.text}


async def answer(state: Evidence) -> Evidence:
    instruction = f"What is known: {state['facts']}\nAnswer from this alone, and assume nothing about anyone."
    reply = await ask(current_task().question, instruction=instruction)
    return {"decision": reply.decision}


method = StateGraph(Evidence).add_sequence([gather, answer]).add_edge(START, "gather")
