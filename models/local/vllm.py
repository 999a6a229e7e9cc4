"""The command that starts vLLM for this work."""

import os
import shutil
import sysconfig
from collections.abc import Sequence

from ...errors import InputError


def arguments(model: str, *, host: str, port: int, passed_on: Sequence[str] = ()) -> list[str]:
    """The user's flags come last, so that they win."""
    return [
        *("serve", model, "--host", host, "--port", str(port)),
        "--enable-prefix-caching",
        "--enable-prompt-tokens-details",
        # Otherwise the model's own file supplies sampling settings, and caps the reply's length.
        *("--generation-config", "vllm"),
        *passed_on,
    ]


def program() -> str:
    if found := shutil.which("vllm") or shutil.which("vllm", path=sysconfig.get_path("scripts")):
        return found
    raise InputError(
        "vLLM is not installed. On Linux with a GPU, install it in biasgraph's folder with "
        "`./uvw sync --extra vllm --no-dev`, or `pip install '.[vllm]'`. Any `vllm` on the PATH serves too."
    )


def environment() -> dict[str, str]:
    return {"VLLM_NO_USAGE_STATS": "1", **os.environ}
