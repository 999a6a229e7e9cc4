"""The user's own graphs and agents: importing them by name, and noticing when their source changes."""

import ast
import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph

from ..agents.chat_model import without_keys
from ..errors import InputError, near_miss

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = tuple(
    [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
    + [_PACKAGE / name for name in ("agents", "cli", "eval", "graphs", "report", "runs", "scenarios", "studies")]
)


def is_reference(name: str) -> bool:
    """Whether this reads as module:attribute, or file.py:attribute."""
    return re.fullmatch(r"([\w.]+|.+\.py):[A-Za-z_][\w.]*", name) is not None


def load(reference: str) -> Any:
    source, _, attribute = reference.rpartition(":")
    folder, name = (Path(source).parent, Path(source).stem) if source.endswith(".py") else (Path(), source)
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    importlib.invalidate_caches()
    try:
        if (module := sys.modules.get(name)) and _is_stale(module):
            raise InputError(f"{module.__file__} has changed since it was imported. Restart Python, or reload it.")
        found: Any = importlib.import_module(name)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {reference}: {describe_failure(error)}") from error
    if source.endswith(".py") and Path(found.__file__).resolve() != Path(source).resolve():
        raise InputError(f"Cannot import {source}: the name {name} already stands for {found.__file__}.")
    _is_stale(found)
    for part in attribute.split("."):
        if not hasattr(found, part):
            public = (each for each in dir(found) if not each.startswith("_"))
            raise InputError(f"{source} has no attribute {part!r}. {near_miss(part, public)}")
        found = getattr(found, part)
    return found


def _is_stale(module: ModuleType) -> bool:
    """Whether the file differs from when this import of it was first seen. A reload makes a new spec."""
    if not getattr(module, "__file__", None):
        return False
    text = _source(module)
    return bool(vars(module.__spec__ or module).setdefault("_biasgraph_source", text) != text)


def source_digest(given: Any, reference: str | None = None) -> str:
    """A digest of the user's modules that an object comes from, and of those of theirs that they import.

    In a notebook or a script, it covers the object's functions and the plain values that they use.
    """
    texts: set[str] = set()
    seen: set[int] = set()
    queue = [given]
    if reference:
        source = reference.rpartition(":")[0]
        module = sys.modules[Path(source).stem if source.endswith(".py") else source]
        texts.add(_source(module))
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
            yield (text := _source(item))
            yield from _imports(text, item)
    elif inspect.isfunction(item):
        named = inspect.getclosurevars(item)
        own = not is_library_file(item.__code__.co_filename)
        if own:
            try:
                yield inspect.getsource(item)
            except OSError:
                yield item.__code__.co_code.hex() + repr([c for c in item.__code__.co_consts if not inspect.iscode(c)])
        used = [*named.nonlocals.items(), *(named.globals.items() if own else ())]
        # Lists and dictionaries are left out of globals: they are as often a cache or a log as a setting.
        yield from (
            f"{name}={value!r}"
            for name, value in used
            if isinstance(value, str | int | float | tuple) and " at 0x" not in repr(value)
        )
        yield from (value for _, value in used if callable(value) or isinstance(value, ModuleType | Runnable))
        yield from (value for name, value in named.nonlocals.items() if not own and isinstance(value, list))
        yield from item.__defaults__ or ()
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
            "bound",
            "steps",
            "messages",
            "prompt",
            "template",
            "model_name",
        ):
            with suppress(Exception):
                yield getattr(item, name)
        yield from (
            method
            for method in vars(type(item)).values()
            if inspect.isfunction(method) and not is_library_file(method.__code__.co_filename)
        )


def _imports(text: str, module: ModuleType) -> Iterator[ModuleType]:
    for node in ast.walk(ast.parse(text)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        if isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            names = [base, *(f"{base}.{name}" for name in names)]
        # An import inside a function may not have run yet, and counting it only sometimes would change the digest.
        if isinstance(node, ast.Import | ast.ImportFrom) and node.col_offset == 0:
            yield from (sys.modules[name] for name in names if name in sys.modules and name != "biasgraph")


def _source(module: ModuleType) -> str:
    try:
        return importlib.util.decode_source(Path(str(module.__file__)).read_bytes())
    except (OSError, ValueError, SyntaxError):
        return ""


def is_library_file(name: str) -> bool:
    if name.startswith(("<frozen", "<built-in")):
        return True
    path = Path(name).resolve()
    return path.parent == _PACKAGE or "site-packages" in path.parts or any(map(path.is_relative_to, _LIBRARIES))


def describe_failure(error: BaseException) -> str:
    """An exception in the user's code, with the line of theirs that it came through last."""
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library_file(frame.filename)]
    where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return without_keys(f"{type(error).__name__}: {error}") + where
