"""Takes the user's own graphs, agents and chat models to a worker, whose machine may lack their files."""

import importlib
import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from operator import attrgetter
from pathlib import Path
from typing import Any

import ray.cloudpickle

from ...errors import InputError
from ..user_code.loading import describe_failure, is_library_file

cloudpickle: Any = ray.cloudpickle
_PACKAGE = __name__.partition(".")[0]


@dataclass(frozen=True)
class _Module(SourceLoader):
    """The source as the driver had it. It keeps its path, for tracebacks and for files that lie beside it."""

    file: str
    source: bytes = field(repr=False)
    folders: list[str] | None

    def get_filename(self, fullname: str) -> str:
        return self.file

    def get_data(self, path: str) -> bytes:
        return self.source if path == self.file else Path(path).read_bytes()


@dataclass(frozen=True, repr=False)
class CodeBundle:
    """The user's code for a worker: source for what was named as module:attribute, and pickles of the rest."""

    references: Mapping[str, str]
    pickles: Mapping[str, bytes]
    modules: Mapping[str, _Module]
    search_path: list[str]
    folder: str

    @classmethod
    def of(cls, objects: Mapping[str, Any], references: Mapping[str, str]) -> "CodeBundle":
        modules = _own_modules() if objects else {}
        by_value = [sys.modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()]
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickles = {name: _pickled(name, item) for name, item in objects.items() if name not in references}
        finally:
            for module in by_value:
                cloudpickle.unregister_pickle_by_value(module)
        search_path = [str(Path(folder).resolve()) for folder in sys.path if not is_library_file(str(folder))]
        return cls(references, pickles, modules, search_path, str(Path.cwd()))

    def load(self) -> dict[str, Any]:
        with suppress(OSError):
            os.chdir(self.folder)
        sys.path += self.search_path
        sys.meta_path.insert(0, self)
        objects = {}
        for name in (*self.references, *self.pickles):
            try:
                objects[name] = pickle.loads(self.pickles[name]) if name in self.pickles else self._imported(name)
            except (Exception, SystemExit) as error:
                raise InputError(f"A Ray worker cannot load {name}: {describe_failure(error)}") from None
        return objects

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if module := self.modules.get(name):
            return spec_from_file_location(name, module.file, loader=module, submodule_search_locations=module.folders)
        return None

    def _imported(self, name: str) -> Any:
        source, _, attribute = self.references[name].rpartition(":")
        return attrgetter(attribute)(importlib.import_module(Path(source).stem if source.endswith(".py") else source))


def _own_modules() -> dict[str, _Module]:
    """The imported modules that are no part of an installed library."""
    found = {}
    for name, module in list(sys.modules.items()):
        known = getattr(module, "__dict__", {})
        file = str(known.get("__file__"))
        own = known.get("__name__") == name and name.partition(".")[0] not in ("__main__", _PACKAGE)
        if own and file.endswith(".py") and not is_library_file(file):
            with suppress(OSError):
                found[name] = _Module(file, Path(file).read_bytes(), _folders(module))
    for name in list(found):
        # A folder without an __init__.py is a package too.
        while (name := name.rpartition(".")[0]) in sys.modules and not getattr(sys.modules[name], "__file__", None):
            found[name] = _Module(f"<{name}>", b"", _folders(sys.modules[name]) or [])
    return found


def _folders(module: object) -> list[str] | None:
    return list(vars(module)["__path__"]) if "__path__" in vars(module) else None


def _pickled(name: str, item: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(item))
    except Exception as error:
        raise InputError(
            f"{name} cannot be sent to Ray's workers ({describe_failure(error)}). Name your own code as "
            "module:attribute, and a model by its base_url."
        ) from None
