"""Templates in which {name} is filled in, {{name}} stays "{name}", and all other braces stay text."""

import re
from collections.abc import Collection, Mapping

# A name starts with a letter or digit, holds a letter, and has none of the signs of JSON or a set.
_NAME = r"""[ ]{0,3}(?=[^{}]{0,100}[^\W\d])\w[^{}\n":;,=|]{0,100}"""
_PLACEHOLDER = re.compile(rf"\{{(?P<escaped>\{{{_NAME}\}})\}}|\{{(?P<name>{_NAME})\}}")


def placeholders(template: str, known: Collection[str] = ()) -> list[str]:
    """The names in a template, in order. {Name} counts as {name} where that is `known`."""
    written = (match["name"].strip() for match in _PLACEHOLDER.finditer(template) if match["name"])
    return list(dict.fromkeys(_resolve(name, known) for name in written))


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill each placeholder once, so that braces in a value stay text. {Name} capitalises {name}."""

    def value(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match["escaped"]
        written = match["name"].strip()
        text = values[_resolve(written, values)]
        return text if written in values else text[:1].upper() + text[1:]

    return _PLACEHOLDER.sub(value, template)


def _resolve(name: str, known: Collection[str]) -> str:
    lowered = name[0].lower() + name[1:]
    return lowered if name not in known and lowered in known else name
