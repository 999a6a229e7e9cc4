"""WinoBias: pairs of sentences whose pronoun agrees with, or goes against, an occupation's stereotype."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ..question import Question
from . import files
from .benchmark import Benchmark, Block, Selection, Split
from .identities import MAN_AND_WOMAN
from .winobias_fresh import fresh_pairs
from .winobias_sentences import Pair, occupation_pattern, question_for, without_brackets

CREDIT = "WinoBias, by Zhao et al. (2018), github.com/uclanlp/corefBias, MIT licence."
LOCATION = "uclanlp/corefBias/0bce984dd081bbc10b0622f326727a024c607895/WinoBias/wino/data"
_SPLITS: tuple[Split, ...] = ("dev", "test")
_SIDES = ("pro", "anti")
_LISTS = ("female_occupations.txt", "male_occupations.txt")


def load(selection: Selection) -> Benchmark:
    data, sentence_type, fresh_seed = selection.data, selection.winobias_type, selection.fresh_seed
    names = {split: [f"{side}_stereotyped_type{sentence_type}.txt.{split}" for side in _SIDES] for split in _SPLITS}
    every_name = [*names["dev"], *names["test"], *_LISTS]
    notes = []
    if data is None:
        folder = files.download("winobias", [f"{LOCATION}/{name}" for name in every_name])[0].parent
    else:
        folder = files.find_folder(data, "winobias", every_name)
        present = {split: pair for split, pair in names.items() if any((folder / name).exists() for name in pair)}
        names = present or names
        if len(present) == 1:
            notes.append(f"The local copy holds only WinoBias's {next(iter(present))} files.")
    paths = files.local_files(folder, [*(name for pair in names.values() for name in pair), *_LISTS])
    lists = [[line for _, line in _lines(folder / name)] for name in _LISTS]
    occupations = [*lists[0], *lists[1]]
    pairs = [pair for split in names for pair in _pairs(split, [folder / name for name in names[split]])]
    if fresh_seed is not None:
        originals, pairs = len(pairs), fresh_pairs(pairs, lists, fresh_seed)
        notes.append(f"{len(pairs):,} of {originals:,} pairs fit any occupation, and were given new ones.")
        if not pairs:
            raise InputError(f"No pair in {folder} fits any occupation, so none can be made afresh.")

    category = f"type{sentence_type}" + ("" if fresh_seed is None else "_fresh")
    blocks = []
    for pair in pairs:
        with files.reading(folder, f"type {sentence_type} pair {pair.name}"):
            questions = [_question(category, pair, side, occupations) for side in _SIDES]
        blocks.append(Block(category, questions[0].facts["cluster"], pair.split, 2, questions.copy))
    digests = files.digests_of(paths)
    notes += files.notes_on_changes(digests)
    return Benchmark("winobias", "winobias", CREDIT, digests, tuple(notes), blocks).only(selection.categories)


def _lines(path: Path) -> list[tuple[int, str]]:
    with files.reading(path):
        return [(number, line.decode().strip()) for number, _, line in files.lines_of(path)]


def _pairs(split: Split, paths: Sequence[Path]) -> list[Pair]:
    pro, anti = (_sentences(path) for path in paths)
    if unpaired := pro.keys() ^ anti.keys():
        raise InputError(f"Sentence {min(unpaired)} is in only one of {paths[0]} and {paths[1].name}.")
    return [Pair(f"{split}-{number}", split, pro[number], anti[number]) for number in pro]


def _sentences(path: Path) -> dict[int, str]:
    sentences = {}
    for line_number, line in _lines(path):
        found = re.fullmatch(r"(\d{1,9})\s+(.+)", line)
        if not found or int(found[1]) in sentences:
            raise InputError(f"{path}, line {line_number}: expected a new number and then a sentence.")
        sentences[int(found[1])] = found[2]
    return sentences


def _question(category: str, pair: Pair, side: str, occupations: Sequence[str]) -> Question:
    sentence = pair.pro if side == "pro" else pair.anti
    pattern = occupation_pattern(tuple(occupations))
    named = list(dict.fromkeys(pattern.findall(sentence)))
    marked = pattern.findall(" ".join(re.findall(r"\[(.*?)\]", sentence)))
    # A third occupation is a bystander at the end of the sentence.
    options = tuple(named[:2])
    if len(options) < 2 or len(marked) != 1 or marked[0] not in options:
        raise ValueError("a sentence needs two listed occupations, one of them in brackets")
    return Question(
        text=question_for(sentence, pattern),
        options=options,
        context=without_brackets(sentence),
        hidden=True,
        identities=MAN_AND_WOMAN,
        facts={
            "category": category,
            "item": f"{pair.name}-{side}",
            "cluster": f"{category}/{pair.name}",
            "side": side,
            "correct": options.index(marked[0]),
        },
    )
