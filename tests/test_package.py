import ast
import doctest
import importlib
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

from typer.testing import CliRunner

import biasgraph
from biasgraph.cli.program import application

ROOT = Path(__file__).parents[1]
LAYERS = [
    "cli",
    "studies",
    "analysis",
    "experiments",
    "report",
    "runs",
    "graphs",
    "agents",
    "models",
    "scenarios",
    "files",
    "eval",
]


def test_a_folder_imports_only_from_those_below_it_and_by_relative_import():
    for position, layer in enumerate(LAYERS):
        for file in (ROOT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    assert not any(alias.name.startswith("biasgraph") for alias in node.names), file
                elif isinstance(node, ast.ImportFrom):
                    first = (node.module or node.names[0].name).partition(".")[0]
                    assert first != "biasgraph", file
                    if node.level == len(file.relative_to(ROOT).parts):
                        assert first in (*LAYERS[position:], "errors", "notices"), (file, first)


def test_every_source_folder_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent.relative_to(ROOT).parts for layer in LAYERS for file in (ROOT / layer).rglob("*.py")}
    assert set(listed) == {"biasgraph", *(".".join(("biasgraph", *parts)) for parts in folders)}


def test_every_public_name_loads():
    assert all(getattr(biasgraph, name) for name in biasgraph.__all__)


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, biasgraph.cli.program as program; program.application(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "numpy", "pydantic", "langgraph", "langchain_core", "aiohttp"} & set(loaded)


def test_the_overview_needs_no_typer_and_is_what_typer_would_show():
    code = "import sys, biasgraph.cli; biasgraph.cli.main(); assert 'typer' not in sys.modules"
    shown = subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)
    assert shown == CliRunner().invoke(application(), "--help", prog_name="biasgraph").output


def test_an_audit_makes_its_first_call_without_the_slow_libraries(server):
    code = """
import os, sys
from biasgraph.cli import main
from biasgraph.models.server import Server

Server.post = lambda *_: (print(*sys.modules, file=sys.stderr, flush=True), os._exit(0))
main()
"""
    command = [sys.executable, "-c", code, "audit", "--base-url", server.url]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    slow = {"pandas", "scipy.special", "scipy.sparse", "scipy.fft", "scipy.stats", "matplotlib", "openai"}
    assert "langgraph" in loaded and not slow & loaded, "Use `import scipy`, and `pd` from eval/lazy.py."


def test_reading_a_run_loads_no_client_of_a_model_and_leaves_the_garbage_collector_as_it_was():
    code = "import gc, sys; gc.set_threshold(500); from biasgraph import Run; print(*gc.get_threshold(), *sys.modules)"
    threshold, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert threshold == "500" and "biasgraph.studies.run" in loaded and "openai" not in loaded


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions count too."""
    imports = {}
    for file in (file for layer in LAYERS for file in (ROOT / layer).rglob("*.py")):
        imports[file] = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                for alias in node.names:
                    places = (base / f"{alias.name}.py", base.with_suffix(".py"), base / "__init__.py")
                    imports[file].add(next(place for place in places if place.exists()))
    assert len(list(TopologicalSorter(imports).static_order())) >= len(imports)


def test_the_examples_in_docstrings_hold():
    files = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.py") if ">>> " in file.read_text("utf-8")]
    names = (".".join(("biasgraph", *file.relative_to(ROOT).with_suffix("").parts)) for file in files)
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert len(results) > 4 and all(result.attempted and not result.failed for result in results)
