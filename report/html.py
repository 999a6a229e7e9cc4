"""Fills the templates in assets/. Every value is escaped, unless it is Markup."""

import json
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..notices import printable
from .deliberation import rounds_of
from .document import Block, Heading, Paragraph, Summary, Table
from .text.blocks import blocks_of
from .verdicts import verdict_of, weaknesses_of

_ASSETS = Path(__file__).with_name("assets")


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.globals |= {"asset": lambda name: Markup(asset(name)), "rounds_of": rounds_of}
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["json"] = partial(json.dumps, indent=1, ensure_ascii=False)
    environment.filters["thousands"] = "{:,}".format
    return environment


def _visible(value: object) -> object:
    """A control character could hide or reorder what follows it."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value.replace("\r\n", "\n"))


def outline(summary: Summary) -> dict[str, Any]:
    """A result's blocks, with its title, verdict and weaknesses taken out to stand first."""
    blocks: list[Block] = blocks_of(summary)
    title = blocks[0].text if isinstance(blocks[0], Heading) else ""
    verdict, weaknesses = verdict_of(summary), weaknesses_of(summary)
    # A swap's verdicts also head its tables.
    said = {*weaknesses, *(verdict if summary["study"] != "swap" else ())}
    rest = [block for block in blocks[bool(title) :] if not (isinstance(block, Paragraph) and block.text in said)]
    if summary["study"] == "swap" and len(verdict) == 1:
        rest = rest[1:]
    return {"title": title, "verdict": verdict, "weaknesses": weaknesses, "blocks": rest}


def notebook_result(summary: Summary) -> str:
    return render("notebook.html", result=outline(summary), unit=None)


def notebook_unit(unit: Summary, graph: str) -> str:
    return render("notebook.html", result=None, unit=unit, graph=Markup(graph))


def notebook_run(path: str, manifest: Summary, counts: Summary) -> str:
    settings = manifest["settings"]
    rows = [
        ["Study", manifest["study"]],
        ["Model", settings["model"] or "none"],
        ["Methods", ", ".join(settings["methods"])],
        ["Units", f"{counts['done']:,} done" + ("" if manifest["finished"] else ", and the run is incomplete")],
        ["Begun", manifest["created"]],
    ]
    hint = Paragraph("Read it with .result, .answers, .calls, .units() and .unit(id).", "note")
    result = {"title": "", "verdict": [], "weaknesses": [], "blocks": [Table("", ["Run", path], rows, labels=2), hint]}
    return render("notebook.html", result=result, unit=None)
