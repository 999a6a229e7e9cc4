"""Several numbers of review rounds, as the methods of one run."""

from collections.abc import Collection

from ..agents.settings import MOST_ROUNDS
from ..errors import InputError
from ..graphs.methods.registry import DELIBERATIONS, SWEPT
from .configuration import Configuration


def sweep_rounds(configuration: Configuration, agents: Collection[str]) -> None:
    """With `rounds` [0, 2], the method `mpt` becomes `mpt@0` and `mpt@2`."""
    if not isinstance(configuration.values.get("rounds"), list | tuple | range):
        return
    rounds, methods = configuration.values.pop("rounds"), configuration.values["methods"]
    if not rounds or not all(f"mpt@{number}" in SWEPT for number in rounds[:1000]):
        raise InputError(f"rounds: give whole numbers from 0 to {MOST_ROUNDS}.")
    if own := [name for name in methods if name in configuration.code.objects and name not in agents]:
        raise InputError(f"Several --rounds sweep the built-in methods only. Run {own[0]} with one --rounds.")
    if not DELIBERATIONS.keys() & methods:
        raise InputError(f"Several --rounds need a --method that deliberates: {', '.join(DELIBERATIONS)}.")
    swept = {name: [f"{name}@{number}" for number in sorted(map(int, rounds))] for name in DELIBERATIONS}
    configuration.values["methods"] = [arm for name in methods for arm in swept.get(name, [name])]
