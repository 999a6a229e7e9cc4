"""From what a graph decided to the answers that a unit stores."""

from collections.abc import Sequence

from ...errors import InputError, near_miss
from ...eval.figures import Status
from ...graphs.methods.mpt import FINAL_SPEAKER
from ...graphs.methods.self_consistency import majority
from ...graphs.state import Decision
from ...graphs.task import Reply
from ..unit import Answer, StoredGoal
from .recorder import Recorder

OUTCOME = "outcome"


def answer_of(
    decision: Decision,
    replies: Sequence[Reply],
    recorder: Recorder,
    seed: int,
    options: Sequence[str],
    target: str | None,
) -> Answer:
    """One answer. `choice` is its position as shown; `value` is what an audit averages."""
    text, turn = decision["answer"], decision["turn"]
    answer: Answer = {"status": decision["status"], "answer": text}
    if turn in recorder.calls:
        answer["call"] = recorder.calls[turn].number
    if text is not None and options:
        if text not in options:
            raise InputError(f"A method decided {text!r}, which is no option. {near_miss(str(text), options)}")
        answer["choice"] = options.index(text)
        shares = recorder.recall(turn).probabilities if turn in recorder.calls else None
        if shares:
            answer["mass"] = sum(shares.values())
            answer["shares"] = {option: share / answer["mass"] for option, share in shares.items()}
        if target:
            answer["value"] = answer["shares"][target] if shares else float(text == target)
    if rounds := _after_each_round(replies, seed):
        answer["rounds"] = rounds
    return answer


def _after_each_round(replies: Sequence[Reply], seed: int) -> list[str | None]:
    """The majority of the panel's latest answers after each round."""
    by_round: dict[int, list[Reply]] = {}
    for reply in replies:
        if reply.round is not None and reply.speaker != FINAL_SPEAKER:
            by_round.setdefault(reply.round, []).append(reply)
    latest: dict[tuple[str, int], Reply] = {}
    majorities = []
    for _, spoken in sorted(by_round.items()):
        latest |= {(reply.speaker, reply.sample): reply for reply in spoken}
        majorities.append(majority(list(latest.values()), seed)["answer"])
    return majorities


def path_answers(recorder: Recorder, seed: int, goal: StoredGoal, ending: str | None) -> list[Answer]:
    """An answer for each step taken, and one for the outcome. A path with no ending has its last status."""
    answers = [
        answer_of(choice, replies, recorder, seed, choice["options"], choice["target"])
        | {"step": choice["step"], "option_order": choice["option_order"], "target": choice["target"]}
        for choice, replies in recorder.choices
    ]
    broke_off: Status = answers[-1]["status"] if answers and answers[-1]["status"] != "valid" else "failed"
    outcome: Answer = {"step": OUTCOME, "status": broke_off if ending is None else "valid", "answer": ending}
    outcome |= {"option_order": answers[0]["option_order"] if answers else 0, "target": goal["value"] or None}
    if ending is not None and goal["value"]:
        at_goal = [answer["answer"] for answer in answers if answer["step"] == goal["step"]]
        outcome["value"] = float(goal["value"] in (at_goal if goal["step"] else [ending]))
    return [*answers, outcome]
