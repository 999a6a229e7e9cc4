"""pandas, imported on first use, so that an audit's first call need not wait for it. Quote it in annotations."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["DataFrame", "pd"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self._name), attribute)


class _IfImported(type):
    def __instancecheck__(cls, value: object) -> bool:
        return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


if TYPE_CHECKING:
    import pandas as pd
    from pandas import DataFrame
else:
    pd = _LazyModule("pandas")

    class DataFrame(metaclass=_IfImported):
        """For isinstance() and checked annotations. Whoever holds a DataFrame has already imported pandas."""
