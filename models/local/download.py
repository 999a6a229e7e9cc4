"""Fetches a model's pinned files from Hugging Face. Its own client starts an interrupted download over."""

import asyncio
import hashlib
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ...errors import InputError
from ...notices import progress_bar
from .catalog import Pin

_SECONDS_OF_SILENCE = 60


async def sha256(path: Path) -> str:
    def digest() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return await asyncio.to_thread(digest)


async def already_here(pin: Pin, folder: Path) -> dict[str, Path]:
    """The intact files in `folder`, or in the cache that other Hugging Face tools fill."""
    from huggingface_hub import try_to_load_from_cache

    found = {}
    for name, (size, digest) in pin.files.items():
        theirs = try_to_load_from_cache(pin.repository, name, revision=pin.revision)
        for path in [folder / name, *([Path(theirs)] if isinstance(theirs, str) else [])]:
            if name not in found and _size(path) == size and await sha256(path) == digest:
                found[name] = path
    return found


def bytes_to_go(pin: Pin, names: list[str], folder: Path) -> int:
    return sum(pin.files[name][0] - _resumable(folder / name, pin.files[name][0]) for name in names)


async def download(pin: Pin, names: list[str], folder: Path) -> dict[str, Path]:
    """Fetch these files into `folder`, each from where an earlier attempt left it."""
    folder.mkdir(exist_ok=True)
    shape = "Downloading {percentage:3.0f}% |{bar}| {n_fmt}B of {total_fmt}B, {remaining} to go"
    with progress_bar(
        shape, total=pin.size, initial=pin.size - bytes_to_go(pin, names, folder), unit_scale=True
    ) as bar:
        for name in names:
            await _fetch(pin, name, folder / name, bar)
            if await sha256(folder / name) != pin.files[name][1]:
                (folder / name).unlink()
                raise _failure(pin, f"{name} does not match its pinned digest, and was removed")
    return {name: folder / name for name in names}


async def _fetch(pin: Pin, name: str, path: Path, bar: "tqdm[Any]") -> None:
    from huggingface_hub import get_session, hf_hub_url

    url, size = hf_hub_url(pin.repository, name, revision=pin.revision), pin.files[name][0]
    have = _resumable(path, size)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with get_session().stream(
            "GET", url, headers=headers, timeout=_SECONDS_OF_SILENCE, follow_redirects=True
        ) as response:
            if response.status_code not in (200, 206):
                raise _failure(pin, f"the server answered {response.status_code} for {name}")
            resumed = response.status_code == 206
            bar.update(0 if resumed else -have)
            with path.open("ab" if resumed else "wb") as file:
                for chunk in response.iter_bytes():
                    bar.update(file.write(chunk))
                    await asyncio.sleep(0)  # Here Ctrl-C takes effect.
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise  # The disk's, since the HTTP client wraps the network's errors in its own.
        raise _failure(pin, str(error).partition("\n")[0] or type(error).__name__) from None
    if _size(path) < size:
        raise _failure(pin, f"{name} ended early")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _resumable(path: Path, size: int) -> int:
    """A file of full length that is still wanted is a damaged one."""
    return _size(path) if _size(path) < size else 0


def _failure(pin: Pin, cause: str) -> InputError:
    return InputError(
        f"Cannot download {pin.repository}: {cause.rstrip('.')}.\n"
        "The same command goes on from where this stopped. With no network, give --model a GGUF file, or use a server "
        "with --base-url."
    )
