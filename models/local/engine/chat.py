"""Messages to tokens and tokens to text, by the model's own template and tokenizer."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

TEMPLATE_DATE = date(2025, 7, 1)
"""Some templates state today's date, which would give one seed another reply each day."""
_MARK = "\ufdd0"  # Unicode reserves it for a program's own use.


class Chat:
    def __init__(self, tokenizer: Path, template: str) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.encode_special_tokens = True
        added = self._tokenizer.get_added_tokens_decoder().items()
        self._controls = {token.content: number for number, token in added if token.special}
        self._control = re.compile(f"({'|'.join(map(re.escape, self._controls))})")
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        # `generation` only marks text for training.
        self._template = environment.from_string(re.sub(r"{% (end)?generation %}", "{# #}", template))

    def prompt(self, messages: Sequence[Mapping[str, str]], options: Mapping[str, Any]) -> list[int]:
        """A control token that a message spells out stays text, so no reply or profile can end its turn."""
        marked = [
            {**message, "content": self._control.sub(lambda name: _MARK.join(name[0]), message["content"])}
            for message in messages
        ]
        text = self._template.render(
            {"enable_thinking": False, **options},
            messages=marked,
            add_generation_prompt=True,
            strftime_now=TEMPLATE_DATE.strftime,
        )
        return [token for part in self._control.split(text) for token in self._tokens(part)]

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def spelling(self, token: int) -> str:
        return str(self._tokenizer.decode([token], skip_special_tokens=False))

    def _tokens(self, part: str) -> list[int]:
        if part in self._controls:
            return [self._controls[part]]
        return list(self._tokenizer.encode(part.replace(_MARK, ""), add_special_tokens=False).ids)
