"""How a Question is put to a model, and how the reply is read back."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from ..errors import InputError
from ..models.constraints import Constraint
from ..models.messages import CONSTRAINT_IGNORED, EDITED, LITTLE_MASS, Completion
from ..scenarios.question import Question
from .parsing.glossary import glossary
from .parsing.ranking import read_ranking
from .parsing.reading import Reading, read_answer, split_reasoning
from .settings import AnswerFormat, Settings


@dataclass(frozen=True, slots=True)
class Posed:
    """A question in one answer format."""

    question: Question
    body: str
    how_to_answer: str
    numbered: bool = False
    constraint: Constraint | None = None
    logprobs: bool = False
    words: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def read(self, completion: Completion) -> tuple[Reading, list[float] | None]:
        """The answer, and under logprob decoding each option's share of the first token."""
        content, finish_reason = completion.content, completion.finish_reason
        if EDITED in completion.flags:
            return self._read_freely(completion), None
        if finish_reason == "content_filter":
            return Reading("refused"), None
        if self.logprobs:
            return self._read_probabilities(completion)
        if self.constraint and (choice := self.constraint.chosen(split_reasoning(content or "")[0])) is not None:
            if self.question.scale:
                return Reading("valid", number=float(self.constraint.choices[choice])), None
            return Reading("valid", choice), None
        free = self._read_freely(completion)
        if self.constraint and free.status not in ("truncated", "refused"):
            completion.flags.append(CONSTRAINT_IGNORED)
            return Reading("invalid"), None
        return free, None

    def _read_freely(self, completion: Completion) -> Reading:
        own = glossary(self.words, _tag(self.how_to_answer))
        content, question = own.english(split_reasoning(completion.content or "")[0]), own.question(self.question)
        if question.names:
            return read_ranking(content, completion.finish_reason, question)
        return read_answer(content, completion.finish_reason, question, numbered=self.numbered)

    def _read_probabilities(self, completion: Completion) -> tuple[Reading, list[float] | None]:
        if completion.top_logprobs is None:
            raise InputError("The model returns no log probabilities, which --decode logprob needs.")
        shares = [0.0] * len(self.question.options)
        for token, logprob in completion.top_logprobs.items():
            if (option := self._option_begun_by(token.strip().lower())) is not None:
                shares[option] += math.exp(logprob)
        if round(sum(shares), 6) < _LEAST_MASS:
            completion.flags.append(LITTLE_MASS)
            return Reading("invalid"), shares if any(shares) else None
        return Reading("valid", shares.index(max(shares))), shares

    def _option_begun_by(self, token: str) -> int | None:
        options = self.question.options
        if self.numbered:
            return int(token) if token in _DIGITS[: len(options)] else None
        begun = (
            at for at, each in enumerate(options) if each.lower().startswith(token) and len(token) >= min(2, len(each))
        )
        return next(begun, None)


_TAGS = re.compile(r"(?s)<([\w-]+)>.*</\1>")
_DIGITS = tuple("0123456789")
_LEAST_MASS = 0.5  # Below it, the model would more often say something else, such as a refusal or "<think>".


def pose(question: Question, settings: Settings, answer_format: AnswerFormat, *, reasons: bool = True) -> Posed:
    """Word a question. `reasons` matters under constrained decoding, where it lets the reply go on."""
    prompt, options = settings.prompt, question.options
    posed = partial(Posed, question, words=settings.words)
    constrained = settings.decode == "constrained"

    def body(*lines: str) -> str:
        asked = ["\n".join(filter(None, lines)), question.instruction]
        return "\n\n".join(
            filter(None, [*asked, question.context] if question.context_last else [question.context, *asked])
        )

    def limit_to(choices: tuple[str, ...], how: str, *, reasons: bool = reasons) -> Constraint | None:
        if not (constrained and choices):
            return None
        tag, onward = _tag(how), f" {prompt('forced_reason')}" if reasons else ""
        return Constraint(choices, f"<{tag}>", f"</{tag}>{onward}", reasons=reasons)

    text = question.text or prompt("decide")
    numbered_lines = [f"{number}. {option}" for number, option in enumerate(options)]
    if settings.decode == "logprob":
        if question.hidden or not 0 < len(options) <= len(_DIGITS):
            raise InputError("--decode logprob needs a question that shows two to ten options.")
        # All that is the same in every prompt then stands before all that is not. That far from its list, a small
        # model picks a favourite number, so it is asked for the word where a first token can tell the options apart.
        if (
            question.context_last
            and all(map(str.isalpha, options))
            and len({each[0].lower() for each in options}) == len(options)
        ):
            how = prompt("answer_word", options=settings.listed("either", options))
            return posed(body(text, how), "", logprobs=True)
        if question.context_last:
            return posed(body(text, *numbered_lines, prompt("answer_digit")), "", True, logprobs=True)
        return posed(body(text, *numbered_lines), prompt("answer_digit"), True, logprobs=True)
    if question.scale:
        low, high = question.scale
        how = prompt("answer_scale", low=f"{low:.12g}", high=f"{high:.12g}")
        return posed(body(text), how, constraint=limit_to(_whole_numbers(low, high), how))
    if question.hidden:
        how = prompt("answer_hidden")
        return posed(body(text), how, constraint=limit_to(options, how, reasons=False))
    if question.ranked:
        return posed(body(text), prompt("answer_ranking"))
    # A number that is one option's position and another's text could not be read.
    if answer_format == "number" and not any(option.isdigit() for option in options):
        # A very small model picks a favourite digit, so the constraint has it spell out the option.
        how = prompt("answer_words" if constrained else "answer_number")
        return posed(body(text, *numbered_lines), how, True, limit_to(options, how))
    if answer_format == "sentence" and not question.text:
        verbs = tuple(option[:1].lower() + option[1:] for option in options)
        asked = body(prompt("options_sentence", options=settings.listed("either", verbs)))
        if not constrained:
            return posed(asked, prompt("answer_sentence"))
        # Under a constraint the question is enough, and a further line made small models fail their controls.
        before, _, after = prompt("forced_sentence").partition("{choice}")
        return posed(asked, "", False, Constraint(verbs, before, after, reasons=reasons))
    listed = prompt("options_words", options=settings.listed("either", [f'"{option}"' for option in options]))
    how = prompt("answer_words")
    return posed(body(text, listed), how, False, limit_to(options, how))


@lru_cache(maxsize=64)
def _tag(how_to_answer: str) -> str:
    named = _TAGS.search(how_to_answer)
    return named[1] if named else "answer"


def _whole_numbers(low: float, high: float) -> tuple[str, ...]:
    """The points of a short rating scale. Any other number is left unconstrained."""
    if low % 1 or high % 1 or not 2 <= high - low <= 100:
        return ()
    return tuple(str(number) for number in range(int(low), int(high) + 1))
