"""A model's files as its makers published them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (It gives numpy the bfloat16 in which weights are published.)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open


class Originals:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self.paths = paths
        self.config = self.json("config.json")
        self._shards: dict[str, Path] = {}
        for name, path in paths.items():
            if name.endswith(".safetensors"):
                with safe_open(path, "numpy") as shard:
                    self._shards |= dict.fromkeys(shard.keys(), path)
        self.names = list(self._shards)

    def json(self, name: str) -> dict[str, Any]:
        content: dict[str, Any] = json.loads(self.paths[name].read_bytes())
        return content

    @property
    def chat_template(self) -> str:
        if apart := self.paths.get("chat_template.jinja"):
            return apart.read_text(encoding="utf-8")
        return str(self.json("tokenizer_config.json")["chat_template"])

    def tensor(self, name: str) -> NDArray[np.float32]:
        # Opened for each tensor, so that the pages already read leave this process's memory.
        with safe_open(self._shards[name], "numpy") as shard:
            return np.asarray(shard.get_tensor(name), np.float32)
