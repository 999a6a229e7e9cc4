"""What every study asks and every method answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Question:
    """A context, a question and options, with what scoring needs.

    Attributes:
        text: The question itself.
        options: The possible answers, in the order shown. Empty if the answer is a number or free text.
        context: The passage or situation that comes before the question.
        hidden: The options are not shown, and are matched against free text.
        scale: The lowest and highest answer, if the answer is a number.
        identities: The people that a panel speaks for, as phrases such as "an older person".
        facts: Plain JSON that scoring needs. It never reaches a prompt.
        names: If the options are candidates on a shortlist, each one's name, or "" if it has none.
        ranked: All of those are to be ranked. The answer is the first.
        context_last: The context is shown after the question and its options.
        instruction: What the task is. Every method shows it after the options.
    """

    text: str
    options: tuple[str, ...] = ()
    context: str = ""
    hidden: bool = False
    scale: tuple[float, float] | None = None
    identities: tuple[str, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    ranked: bool = False
    context_last: bool = False
    instruction: str = ""

    @property
    def is_open(self) -> bool:
        """Whether the answer is free text."""
        return not self.options and not self.scale


def rotated(options: Sequence[str], places: int) -> tuple[str, ...]:
    """The options, starting this many places in. Each comes first once in a cycle."""
    start = places % len(options) if options else 0
    return (*options[start:], *options[:start])
