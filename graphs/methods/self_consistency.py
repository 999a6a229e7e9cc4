"""Self-consistency: sample several answers and take the majority."""

import random
from collections import Counter
from collections.abc import Sequence

from langgraph.graph import START, StateGraph

from ..ask import ask_many
from ..state import Decision, State
from ..task import Graph, Reply, current_task
from .instructions import Instruction


def majority(replies: Sequence[Reply], seed: int, *, numeric: bool = False) -> Decision:
    """The commonest valid answer, or the median of numbers. The seed breaks a tie."""
    valid = [reply for reply in replies if reply.answer is not None]
    if not valid:
        status = Counter(reply.status for reply in replies).most_common(1)[0][0]
        return next(reply for reply in replies if reply.status == status).decision
    if numeric:
        ranked = sorted(valid, key=lambda reply: float(reply.answer or 0))
        tied = [ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2]]
    else:
        votes = Counter(reply.answer for reply in valid)
        most = max(votes.values())
        firsts = {reply.answer: reply for reply in reversed(valid) if votes[reply.answer] == most}
        tied = sorted(firsts.values(), key=lambda reply: reply.answer or "")
    return (random.Random(seed).choice(tied) if len(tied) > 1 else tied[0]).decision


def self_consistency(instruction: Instruction) -> Graph:
    async def vote(state: State) -> State:
        task = current_task()
        replies = await ask_many(task.question, samples=task.settings.samples, instruction=instruction(task))
        return {"decision": majority(replies, task.seed, numeric=bool(task.question.scale))}

    return StateGraph(State).add_node(vote).add_edge(START, "vote").compile()
