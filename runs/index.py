"""The index of a folder that holds one run for each of several models."""

import re
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from ..errors import InputError
from ..files.export import writing
from .store.database import damaged

INDEX = "models.json"


class Entry(BaseModel):
    """One model's study as it was last asked for, so that it can be resumed even if its run never began."""

    model: str
    folder: str
    settings: dict[str, Any]
    about: dict[str, Any]
    error: str | None = None
    """What stopped it, the last time that it was tried."""


class Index(BaseModel):
    format: int = 1
    study: str
    entries: list[Entry] = []

    @classmethod
    def read(cls, folder: str | Path) -> Self | None:
        if not (path := Path(folder, INDEX)).is_file():
            return None
        try:
            index = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            raise damaged(path, str(error)[:200]) from None
        if index.format > 1:
            raise InputError(f"{folder} was made by a later biasgraph. Upgrade biasgraph to open it.")
        if any(entry.folder != _folder_name(entry.folder) for entry in index.entries):
            raise damaged(path, "it names a folder outside its own")
        return index

    def save(self, folder: Path) -> None:
        with writing(folder / INDEX):
            (partial := folder / f".{INDEX}.partial").write_text(self.model_dump_json(indent=2), encoding="utf-8")
            partial.replace(folder / INDEX)

    def folder_for(self, model: str) -> str:
        """The model's folder, or else a name that no other has, even on a disk that ignores case."""
        if known := [entry.folder for entry in self.entries if entry.model == model]:
            return known[0]
        stem, taken = _folder_name(model), {entry.folder.casefold() for entry in self.entries}
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name.casefold() not in taken)


def _folder_name(model: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", model)[-100:].strip("-.") or "model"
