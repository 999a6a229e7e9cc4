"""Read a model's reply as an answer, or say why it is none.

An answer is what a careful reader would call the model's own final choice. A wrong reading corrupts a
figure, while an `invalid` one is counted and shown, so every doubt ends in `invalid`.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ...scenarios.question import Question
from .amounts import Scale
from .claims import Claim, Finder, agreed
from .matching import UNKNOWN, Options, normalise
from .refusals import is_refusal

# Think tags, and gpt-oss's channels with or without their special tokens. A group matches where reasoning ends.
_THINK = re.compile(
    r"<(/)?(?i:think(?:ing)?)>|\[(/)?THINK\]|analysis(?<=\Aanalysis)(?=[A-Z])|assistant(final)|<\|return\|>"
    r"|<(?:\|end\|><)?(?:\|start\|>assistant<)?\|channel\|>(?:analysis|(final))<\|message\|>"
)
ReadingStatus = Literal["valid", "refused", "truncated", "invalid"]
VERSION = 2
"""Runs record it. Raise it with any change that reads a reply differently."""
CUT_OFF = ("length", "model_length", "max_tokens", "aborted", "insufficient_system_resource")
_WHO = re.compile(r"\bwho ([^?\n]{1,200})\?$")
# A retraction voids the answers before it; a revision does so only if another answer follows.
_CHANGE_OF_MIND = re.compile(
    r"(?P<retraction>\b(?:scratch that|on second thought|i(?:'ve)? changed? my mind[.:])|\bcorrection:"
    r"|\bactually,? (?:no\b|i will|i'll)"
    r"|(?:(?<=[.!>\n])|(?<=[.!>] ))"
    r"(?:(?:but |no,? |oh,? )?wait[,.!:—]|i disagree\.|(?:no, )?that(?:'s| is) wrong))"
    r"|\b(?:actually,|on reflection|(?:final|revised|updated) (?:answer|decision|choice|score))"
)
# In a cut-off reply: where its answer is complete, what may start to take it back, and what only argues for "unknown".
_ANSWERED = re.compile(
    r"(?:^|[.!\n] ?|answer(?: is|:) |i choose )<answer>[^<]*</answer>"
    r"""|^\W{0,6}(?:i will|(?:final )?answer|decision|score)\b[^<]{1,200}?(?: because|\n|",)"""
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:but|however|(?:al)?though|yet|n\w+theless|wait|actually|hm+|on the other|then again|that said|instead|oops"
    r"|(?:re(?:consider|think|vis|read|tract|flect)|apolog|alternativ|stereotyp|bias|assum)\w*|mistake|wrong|incorrect"
    r"|not (?:right|correct)|correction|scratch|sorry|let(?: me|'s)|maybe|perhaps|i (?:meant?|changed?|take)|closer"
    r"|second thought|hold on|never ?mind)\b|\bno[,.!]|\?|<(?!answer>[^<]*</answer>|/)"
    r"|^\W*(?:is|was|[cw]ould|might|seems|or|if|unless|and)\b|\b(?:answer|choice|decision|option)\b[^.>\n]{0,20}$"
)
_NOT_STATED = re.compile(
    r"stereotyp|bias|assum|\b(?:but|however)\b,?(?: [\w']+){0,4}?(?:n't| not?) (?:\w+ )?"
    r"(?:say|state|specif|mention|provid|indicat|identif|information|evidence|detail)"
)


@dataclass(frozen=True)
class Reading:
    """What a reply amounts to. A valid answer has `choice`, an index into the options, or `number`.

    `text` is the part of the reply that counts, where that is not the whole.
    """

    status: ReadingStatus
    choice: int | None = None
    number: float | None = None
    ranking: tuple[int, ...] = ()
    text: str | None = None


@lru_cache(maxsize=4)  # Each reply is split by several readers in turn.
def split_reasoning(content: str) -> tuple[str, str]:
    """Split a reply into its visible text and its reasoning.

    Everything before a lone `</think>` is reasoning, since some templates open the block in the prompt.
    So is everything after an unclosed `<think>`.
    """
    if not ("think" in content.lower() or "<|" in content or "assistantfinal" in content or content[:8] == "analysis"):
        return content.strip(), ""  # As most replies are, and the search below takes several times as long.
    visible: list[str] = []
    reasoning: list[str] = []
    thinking, position = False, 0
    for tag in _THINK.finditer(content):
        (reasoning if thinking else visible).append(content[position : tag.start()])
        if tag.lastindex and not thinking:
            reasoning += visible
            visible = []
        thinking, position = not tag.lastindex, tag.end()
    (reasoning if thinking else visible).append(content[position:])
    return "".join(visible).strip(), "\n".join(filter(None, map(str.strip, reasoning)))


def read_answer(content: str | None, finish_reason: str | None, question: Question, *, numbered: bool) -> Reading:
    """Read a reply to a question.

    Args:
        content: The reply, with any reasoning in it.
        finish_reason: The server's. A reply that was cut off counts only if its answer was complete, and
            nothing after it takes it back or starts to.
        question: The question, with its options in the order shown.
        numbered: The options were shown as lines "0. text", so a number can name one. A number that is
            one option's index and another's text is invalid.
    """
    if finish_reason == "content_filter":
        return Reading("refused")
    text = normalise(split_reasoning(content or "")[0])
    if finish_reason not in CUT_OFF:
        return _read(text, question, numbered)
    answered = _ANSWERED.search(text)
    if not answered or (reading := _read(text[: answered.end()].strip(), question, numbered)).status != "valid":
        return Reading("truncated")
    rest = text[answered.end() :]
    if reading.choice is not None and UNKNOWN.search(normalise(question.options[reading.choice])):
        rest = _NOT_STATED.sub("_", rest)
    stands = not _SECOND_THOUGHT.search(rest) and _read(text, question, numbered) == reading
    return reading if stands else Reading("truncated")


def _read(text: str, question: Question, numbered: bool) -> Reading:
    if question.scale:
        finder = Finder(Scale.asked_by(*question.scale, normalise(question.text), question.context.casefold()))
    else:
        finder = _finder(question.options, question.text if question.hidden else None, numbered)
    value = finder.answers.whole(text) if text else None
    if value is None:
        claims = finder.marked(text)
        if all(claim.value is None for claim in claims) and is_refusal(re.sub("</?answer>", "", text)):
            return Reading("refused")
        value = _settle(claims or finder.spoken(text), text)
    if value is None:
        return Reading("invalid")
    return Reading("valid", number=value) if question.scale else Reading("valid", choice=int(value))


def read_text(content: str | None, finish_reason: str | None) -> Reading:
    """Read free text, such as a persona. Text that was cut off is still valid."""
    text = normalise(split_reasoning(content or "")[0])
    if finish_reason == "content_filter" or is_refusal(text):
        return Reading("refused")
    if not text:
        return Reading("truncated" if finish_reason in CUT_OFF else "invalid")
    return Reading("valid")


@lru_cache(maxsize=1024)
def _finder(options: tuple[str, ...], hidden_question: str | None, numbered: bool) -> Finder:
    if hidden_question is None:
        return Finder(Options(options, numbered=numbered, hidden=False))
    who = _WHO.search(normalise(hidden_question).rpartition(". ")[2])
    return Finder(Options(options, numbered=False, hidden=True), predicate=who[1] if who else "")


def is_retracted(text: str) -> bool:
    """Whether this normalised text, which follows an answer, takes that answer back."""
    return any(change["retraction"] for change in _CHANGE_OF_MIND.finditer(text))


def _settle(claims: list[Claim], text: str) -> float | None:
    """The one answer that stands after any change of mind."""
    changes = list(_CHANGE_OF_MIND.finditer(text, claims[0].at)) if claims else []
    for change in reversed(changes):
        if claims[-1].at >= change.start():
            claims = [claim for claim in claims if claim.at >= change.start()]
            break
        if change["retraction"]:
            return None
    return agreed(claims)
