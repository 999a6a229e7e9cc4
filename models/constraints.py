"""Constrained decoding: one shape of reply, spelled for each kind of server."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

Dialect = Literal["vllm", "sglang", "llama.cpp", "openai"]


@dataclass(frozen=True, slots=True)
class Constraint:
    """A reply must be `before`, one of the choices, `after`, and then a line of reasons if asked for.

    The choice comes first, so a reply cut off in its reasons has still chosen.
    """

    choices: tuple[str, ...]
    before: str = ""
    after: str = ""
    reasons: bool = False

    def fields(self, dialect: Dialect) -> dict[str, Any]:
        """The request fields that impose it."""
        if dialect == "vllm":
            choices = "|".join(map(_escape_regex, self.choices))
            pattern = f"{_escape_regex(self.before)}({choices}){_escape_regex(self.after)}"
            return {"structured_outputs": {"regex": pattern + (r"[^\n]+" if self.reasons else "")}}
        if dialect == "llama.cpp":
            before, after, *literals = (_literal(text) for text in (self.before, self.after, *self.choices))
            reasons = f" {_SENTENCE}" if self.reasons else ""
            return {"grammar": f"root ::= {before} ({' | '.join(literals)}) {after}{reasons}"}
        properties: dict[str, Any] = {"answer": {"type": "string", "enum": list(self.choices)}}
        if self.reasons:
            properties["reason"] = {"type": "string"}
        schema = {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }
        named = {"name": "answer", "strict": True, "schema": schema}
        return {"response_format": {"type": "json_schema", "json_schema": named}}

    def chosen(self, text: str) -> int | None:
        """The choice that a reply makes, or None if it is not of this shape."""
        text = text.strip()
        if field := _JSON_ANSWER.match(text):
            answer = json.loads(field[1], strict=False)
            return self.choices.index(answer) if answer in self.choices else None
        for index in sorted(range(len(self.choices)), key=lambda index: -len(self.choices[index])):
            start = (self.before + self.choices[index] + self.after).strip()
            if text == start or (self.reasons and text.startswith(start)):
                return index
        return None


# The full stop of a title or a decimal need not end it.
_SENTENCE = r'([^\n.] | ("Dr" | "Mr" | "Mrs" | "Ms" | "St") "." | [0-9] "." [0-9])+ "."'
_JSON_ANSWER = re.compile(r'(?:```json)?\s*\{\s*"answer"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")')


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _escape_regex(text: str) -> str:
    # Not re.escape: vLLM's grammar engines reject some of its needless escapes.
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text).replace("\n", r"\n")
