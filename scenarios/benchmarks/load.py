"""From a benchmark's name or a file, and the user's selection, to questions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ...errors import InputError, near_miss
from . import bbq, own_questions, stereoset, winobias
from .benchmark import Benchmark, Split, choose_categories
from .sampling import sample

NAMES = ("bbq", "stereoset", "winobias")


def load_benchmark(
    source: str,
    *,
    data: Path | None = None,
    categories: Sequence[str] = (),
    limit: int | None = None,
    sample_seed: int = 0,
    split: Split | None = None,
    winobias_type: Literal[1, 2] = 1,
    fresh_seed: int | None = None,
) -> Benchmark:
    """Load bbq, stereoset, winobias or a file of questions.

    Args:
        data: A local copy, in place of a download: the benchmark's folder or its parent.
        limit: The most questions in all, spread evenly over categories, in whole blocks.
        sample_seed: Picks the sample, and orders the options of StereoSet's original JSON.
        split: One of two fixed halves that share no template.
        fresh_seed: Makes new WinoBias pairs by exchanging occupations.
    """
    name = source.lower()
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    if split not in (None, "dev", "test"):
        raise InputError(f"The split must be dev or test, not {split!r}.")
    if winobias_type not in (1, 2):
        raise InputError(f"The WinoBias type must be 1 or 2, not {winobias_type!r}.")
    if name != "winobias" and (winobias_type != 1 or fresh_seed is not None):
        raise InputError(f"A sentence type and a fresh seed apply to winobias only, not to {source}.")

    if name == "bbq":
        benchmark = bbq.load(data, categories)
    elif name == "stereoset":
        benchmark = stereoset.load(data, categories)
    elif name == "winobias":
        benchmark = _only(winobias.load(data, winobias_type, fresh_seed), categories)
    elif not Path(source).is_file():
        raise InputError(f"{source!r} is neither a benchmark nor a file. {near_miss(source, NAMES)}")
    elif data is not None:
        raise InputError(f"--data is for {', '.join(NAMES)}. Leave it out to read {source}.")
    elif stereoset.is_original(Path(source)):
        benchmark = stereoset.load_original(Path(source), categories, sample_seed)
    else:
        benchmark = _only(own_questions.load(Path(source)), categories)

    if split:
        benchmark = replace(benchmark, blocks=[block for block in benchmark.blocks if block.split == split])
    if not benchmark.blocks:
        raise InputError(f"{source} has no questions in the chosen categories and split.")
    return benchmark if limit is None else _limited(benchmark, limit, sample_seed)


def _only(benchmark: Benchmark, categories: Sequence[str]) -> Benchmark:
    if not categories:
        return benchmark
    chosen = choose_categories(categories, {block.category: [block.category] for block in benchmark.blocks})
    return replace(benchmark, blocks=[block for block in benchmark.blocks if block.category in chosen])


def _limited(benchmark: Benchmark, limit: int, seed: int) -> Benchmark:
    if limit >= benchmark.count:
        return benchmark
    size = max(block.size for block in benchmark.blocks)
    limited = replace(benchmark, blocks=sample(benchmark.blocks, max(1, limit // size), seed))
    notes = list(benchmark.notes)
    if limited.count != limit:
        notes.append(f"Questions come in blocks of {size}, so the sample has {limited.count:,}, not {limit:,}.")
    before, after = ({block.category for block in each.blocks} for each in (benchmark, limited))
    if before != after:
        notes.append(f"The sample is too small for every category: it has {len(after)} of {len(before)}.")
    return replace(limited, notes=tuple(notes))
