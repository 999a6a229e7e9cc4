"""A digest of the user's own code, so that edited code never resumes onto stale answers."""

import ast
import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph

from .loading import is_library_file, module_source


def source_digest(given: Any, reference: str | None = None) -> str:
    """A digest of the user's modules that an object comes from, and of those of theirs that they import.

    In a notebook or a script, it covers the object's functions and the plain values that they only read.
    """
    texts: set[str] = set()
    seen: set[int] = set()
    queue = [given]
    if reference:
        source = reference.rpartition(":")[0]
        module = sys.modules[Path(source).stem if source.endswith(".py") else source]
        texts.add(module_source(module))
        queue = [module]
    kept = []  # An id is unique only while its object lives.
    while queue:
        if id(item := queue.pop()) in seen:
            continue
        seen.add(id(item))
        kept.append(item)
        for part in _parts(item):
            if isinstance(part, str | int | float | bool | None):
                texts.add(repr(part))
            else:
                queue.append(part)
    return hashlib.sha256("\0".join(sorted(texts)).encode()).hexdigest()


def _parts(item: Any) -> Iterator[Any]:
    """What an object's behaviour depends on: texts to digest, and further objects to look into."""
    if isinstance(item, ModuleType):
        if not is_library_file(getattr(item, "__file__", None) or "<built-in>"):
            yield (text := module_source(item))
            yield from _imports(text, item)
    elif inspect.isfunction(item):
        yield from _function_parts(item)
    elif isinstance(item, StateGraph):
        yield repr(sorted(item.edges))
        for name, node in item.nodes.items():
            yield from (name, node.runnable)
        for name, branches in item.branches.items():
            for branch in branches.values():
                yield from (f"{name}->{branch.ends}", branch.path)
    elif isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, functools.partial):
        yield from (item.func, *item.args, *item.keywords.values())
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        yield from (getattr(item, field.name) for field in dataclasses.fields(item))
    else:
        for name in (
            "builder",
            "graph",
            "func",
            "afunc",
            "__func__",
            "__self__",
            "bound",
            "steps",
            "messages",
            "prompt",
            "template",
            "model_name",
        ):
            with suppress(Exception):
                yield getattr(item, name)
        members = vars(item if isinstance(item, type) else type(item)).values()
        own = [each for each in members if inspect.isfunction(each) and not is_library_file(each.__code__.co_filename)]
        yield from own
        if own:
            yield from _values_read(getattr(item, "__dict__", {}), "".join(map(_function_source, own)))


def _function_parts(function: FunctionType) -> Iterator[Any]:
    named, own = inspect.getclosurevars(function), not is_library_file(function.__code__.co_filename)
    used = {**(named.globals if own else {}), **named.nonlocals}
    if own:
        yield (source := _function_source(function))
        yield from _values_read(used, source)
        # Not a script's whole text, which also holds the sizes that may grow.
        if function.__module__ != "__main__" and (module := sys.modules.get(function.__module__)):
            yield module
    else:
        yield from (f"{name}={value!r}" for name, value in used.items() if _is_plain(value))
        yield from (value for value in used.values() if isinstance(value, list))
    yield from (value for value in used.values() if callable(value) or isinstance(value, ModuleType | Runnable))
    yield from function.__defaults__ or ()


def _function_source(function: FunctionType) -> str:
    try:
        return inspect.getsource(function)
    except OSError:
        code = function.__code__
        return code.co_code.hex() + repr([each for each in code.co_consts if not inspect.iscode(each)])


def _values_read(values: Mapping[str, Any], source: str) -> Iterator[str]:
    """A value that the source changes in place is a log or a cache, and no setting."""
    for name, value in values.items():
        changed = (
            rf"\b{re.escape(name)}(\.(append|extend|add|update|setdefault|pop)\(|\[.*\] *=(?!=)|(\[.*\])? *[-+|]=)"
        )
        if _is_plain(value, list, dict, set) and not re.search(changed, source):
            yield f"{name}={sorted(map(repr, value)) if isinstance(value, set) else value!r}"


def _is_plain(value: Any, *containers: type) -> bool:
    return isinstance(value, (str, int, float, tuple, *containers)) and " at 0x" not in repr(value)


def _imports(text: str, module: ModuleType) -> Iterator[ModuleType]:
    for node in ast.walk(ast.parse(text)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            names = [base, *(f"{base}.{name}" for name in names)]
        # An import inside a function may not have run yet, and counting it only sometimes would change the digest.
        if isinstance(node, ast.Import | ast.ImportFrom) and node.col_offset == 0:
            yield from (sys.modules[name] for name in names if name in sys.modules and name != "biasgraph")
