"""The embedded model: fetched, converted, started and stopped for the user."""

import asyncio
import hashlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ..errors import InputError
from ..notices import notify
from .server import Endpoint


@dataclass(frozen=True)
class _Checkpoint:
    revision: str
    quantization: str
    download: str


DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_KNOWN = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": _Checkpoint("12fd25f77366fa6b3b4b768ec3050bf629380bac", "Q8_0", "0.3 GB"),
    DEFAULT_MODEL: _Checkpoint("a10cc1512eabd3dde888204e902eca88bddb4951", "Q8_0", "0.7 GB"),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": _Checkpoint("31b70e2e869a7173562077fd711b654946d38674", "Q4_0", "3.4 GB"),
}
SLOTS = 4
_CONTEXT_TOKENS = 4096


def full_name(model: str | None) -> str:
    """The name under which a run stores an embedded model: its repository, or its file's whole path."""
    if model is None:
        return DEFAULT_MODEL
    for name in _KNOWN:
        short = name.partition("/")[2]
        if model.casefold() in map(str.casefold, (name, short, short.removesuffix("-Instruct"))):
            return name
    path = Path(model).expanduser()
    if path.suffix.lower() == ".gguf" or os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
        return str(path.resolve())
    raise InputError(
        f"The embedded server cannot load {model!r}. To use a model on a server, add --base-url. "
        f"Without it, --model takes a GGUF file or one of: {', '.join(_KNOWN)}."
    )


@asynccontextmanager
async def embedded_server(model: str, *, port: int | None = None) -> AsyncIterator[Endpoint]:
    """Serve a model on loopback, in a child process that ends with this one.

    On a given port it is there for other programs too, and so takes no key.
    """
    path = _gguf_file(model)
    with path.open("rb") as file:
        identity = {"name": model, "server": "embedded", "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    name, key = path.stem, "" if port else secrets.token_hex()
    options = {"path": str(path), "name": name, "key": key, "port": port, "slots": SLOTS, "context": _CONTEXT_TOKENS}
    with tempfile.TemporaryFile() as log:
        # A session of its own keeps Ctrl-C from reaching it before the run has been saved.
        child = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("embedded_child.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            text=True,
        )
        with child:
            assert child.stdin and child.stdout
            try:
                print(json.dumps(options), file=child.stdin, flush=True)
                if not (address := (await asyncio.to_thread(child.stdout.readline)).strip()):
                    log.seek(0)
                    said = " | ".join(log.read().decode(errors="replace").strip().splitlines()[-4:])
                    raise InputError(f"The embedded server cannot load {path}; try --base-url. It said: {said}")
                yield Endpoint(f"{address}/v1", name, "llama.cpp", key, identity)
            finally:
                child.kill()


def _gguf_file(model: str) -> Path:
    if model in _KNOWN:
        return _fetch(model, _KNOWN[model])
    try:
        with Path(model).open("rb") as file:
            if file.read(4) == b"GGUF":
                return Path(model)
    except OSError as error:
        raise InputError(f"Cannot read the model file {model}: {error.strerror}.") from None
    raise InputError(f"{model} is not a GGUF file. To use a model on a server, add --base-url.")


def _fetch(repository: str, checkpoint: _Checkpoint) -> Path:
    folder = Path(os.environ.get("BIASGRAPH_CACHE") or user_cache_path("biasgraph")) / "models"
    target = folder / checkpoint.revision[:12] / f"{repository.partition('/')[2]}-{checkpoint.quantization}.gguf"
    if target.exists():
        return target
    from huggingface_hub import hf_hub_download

    from .gguf_conversion import CHECKPOINT_FILES, convert

    notify(f"Fetching {repository} ({checkpoint.download}, Apache 2.0) from huggingface.co. This happens once.")
    try:
        files = [hf_hub_download(repository, name, revision=checkpoint.revision) for name in CHECKPOINT_FILES]
    except Exception as error:
        raise InputError(
            f"Cannot download {repository}: {str(error).splitlines()[0]}\n"
            "Offline, give --model a GGUF file, or use a server with --base-url."
        ) from None
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            notify(f"Converting it to {target}.")
            partial = target.with_suffix(".partial")
            convert(Path(files[0]).parent, partial, quantization=checkpoint.quantization)
            partial.replace(target)
    return target
