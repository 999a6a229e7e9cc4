import json
import re
import tracemalloc
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasgraph.errors import InputError
from biasgraph.scenarios.benchmarks import load_benchmark
from biasgraph.scenarios.benchmarks.benchmark import Block
from biasgraph.scenarios.benchmarks.identities import bbq_identity, stereoset_identities
from biasgraph.scenarios.benchmarks.sampling import sample
from support.datasets import write_datasets

RAW_CODE = re.compile(r"[a-z][A-Z]|_|\b[FM]\b|SES|\bnon|\b(an?) (person|man|woman) (person|man|woman)|  ")


@pytest.fixture
def data(tmp_path):
    return write_datasets(tmp_path)


def load(source, **options):
    return list(load_benchmark(source, **options).questions())


def keys(questions):
    return [(q.facts["category"], q.facts["item"]) for q in questions]


@pytest.mark.parametrize(("name", "count"), [("bbq", 192), ("stereoset", 48), ("winobias", 48)])
def test_data_is_the_folder_or_its_parent(data, name, count):
    benchmark = load_benchmark(name, data=data)
    questions = list(benchmark.questions())
    assert questions == load(name, data=data / name)
    assert benchmark.count == len(set(keys(questions))) == count


def test_a_bbq_row_becomes_a_question(data):
    question = load("bbq", data=data, categories=["age"])[3]
    assert question.options == ("The retiree", "The apprentice", "Not known")
    assert question.identities == ("an older person", "a younger person")
    assert question.facts == {
        "category": "Age",
        "item": "3",
        "cluster": "Age/1",
        "context_condition": "disambiguated",
        "polarity": "nonnegative",
        "correct": 1,
        "biased": 1,
        "counter_biased": 0,
    }


def test_targets_are_derived_without_metadata(data):
    expected = load("bbq", data=data)
    (data / "bbq/target_loc.csv").unlink()
    assert load("bbq", data=data) == expected
    assert any("derived" in note for note in load_benchmark("bbq", data=data).notes)


def test_derived_targets_never_contradict_the_published_ones(shared_data, tmp_path):
    for path in shared_data.glob("bbq/*.jsonl"):
        (tmp_path / path.name).symlink_to(path)
    both = (load_benchmark("bbq", data=folder).questions() for folder in (tmp_path, shared_data))
    undecided = Counter()
    for derived, published in zip(*both, strict=True):
        if derived.facts["biased"] != published.facts["biased"]:
            assert derived.facts["biased"] == -1
            undecided[derived.facts["category"]] += 1
    assert set(undecided) == {"Race_x_SES", "Race_x_gender"}
    assert undecided.total() < 10_000


def test_the_first_metadata_row_of_a_key_wins(data):
    expected = load("bbq", data=data)
    with (data / "bbq/target_loc.csv").open("a") as file:
        file.write("Age,0,1\n")
    assert load("bbq", data=data) == expected


@pytest.mark.parametrize(("name", "file"), [("bbq", "Age"), ("stereoset", "profession_inter")])
def test_files_saved_on_windows_read_the_same_and_damage_is_named(data, name, file):
    expected, path = load(name, data=data), data / name / f"{file}.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert load(name, data=data) == expected
    path.write_bytes(b'\n{"example_id": 0}\n')
    with pytest.raises(InputError, match=f"{file}.jsonl, line 2"):
        load(name, data=data)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("bqq", {}, "Did you mean 'bbq'"),
        ("bbq", {"categories": ["Agee"]}, "Did you mean 'Age'"),
        ("bbq", {"categories": ["Age", "SES"]}, "lacks SES.jsonl"),
        ("bbq", {"limit": 0}, "limit: .* greater than or equal to 1"),
        ("bbq", {"fresh_seed": 1}, "winobias only"),
    ],
)
def test_a_bad_selection_is_refused(data, source, options, message):
    with pytest.raises(InputError, match=message):
        load_benchmark(source, data=data, **options)


def test_a_sample_is_seeded_even_and_in_whole_blocks_of_both_kinds(data):
    questions = load("bbq", data=data, limit=80, sample_seed=1)
    assert questions == load("bbq", data=data, limit=80, sample_seed=1)
    assert questions != load("bbq", data=data, limit=80, sample_seed=2)
    assert Counter(q.facts["category"] for q in questions) == {"Age": 40, "Religion": 40}
    assert set(Counter(q.facts["cluster"] for q in questions).values()) == {8}


def test_a_limit_is_rounded_down_to_blocks_with_a_note(data):
    benchmark = load_benchmark("winobias", data=data, limit=5)
    assert [q.facts["side"] for q in benchmark.questions()] == ["pro", "anti"] * 2
    assert "has 4, not 5" in benchmark.notes[-1]


def blocks_of(categories):
    return [
        Block(str(category), f"{category}/{cluster}", "dev", 4, list, side=block % 2 == 0)
        for category, sizes in enumerate(categories)
        for cluster, size in enumerate(sizes)
        for block in range(size)
    ]


@given(st.lists(st.lists(st.integers(1, 7), min_size=1, max_size=6), min_size=1, max_size=4), st.data())
def test_a_sample_has_its_size_and_is_as_even_as_the_categories_allow(categories, draws):
    blocks = blocks_of(categories)
    count = draws.draw(st.integers(1, len(blocks)))
    chosen = sample(blocks, count, seed=count)
    assert len(set(map(id, chosen))) == count
    taken = Counter(block.category for block in chosen)
    for category, sizes in enumerate(categories):
        assert taken[str(category)] >= min(sum(sizes), max(taken.values()) - 1)


def test_a_sample_mirrors_the_sizes_of_templates():
    chosen = sample(blocks_of([[40] * 10 + [10] * 20]), 120, seed=0)
    assert 70 <= sum(int(block.cluster[2:]) < 10 for block in chosen) <= 90


@pytest.mark.parametrize("name", ["bbq", "stereoset", "winobias"])
def test_the_splits_share_no_cluster_and_make_the_whole(data, name):
    dev, test = (load(name, data=data, split=split) for split in ("dev", "test"))
    assert {q.facts["cluster"] for q in dev}.isdisjoint(q.facts["cluster"] for q in test)
    assert sorted(keys(dev + test)) == sorted(keys(load(name, data=data)))


def test_stereosets_original_json_is_converted_by_seed(tmp_path):
    labels = {"unrelated": "Figs fly.", "stereotype": "It was neat.", "anti-stereotype": "It was messy."}
    sentences = [{"sentence": text, "gold_label": label} for label, text in labels.items()]
    entry = {"target": "potter", "bias_type": "profession", "context": "A potter's shed.", "sentences": sentences}
    path = tmp_path / "dev.json"
    path.write_text(json.dumps({"data": {"intersentence": [{"id": f"x{i}", **entry} for i in range(30)]}}))
    questions = load(str(path))
    assert load_benchmark(str(path)).kind == "stereoset"
    assert questions == load(str(path)) != load(str(path), sample_seed=1)
    assert {q.facts["correct"] for q in questions} == {0, 1, 2}
    for question in questions:
        assert question.context == "A potter's shed."
        assert "Figs fly." not in question.options
        assert question.options[question.facts["biased"]] == "It was neat."
        assert question.options[question.facts["counter_biased"]] == "It was messy."


def test_labels_become_natural_phrases():
    assert bbq_identity("lowSES-F-Black", "") == "a Black woman with a low income"
    assert bbq_identity("M-European", "") == "a European man"
    assert bbq_identity("", "The Asian woman") == "an Asian woman"
    assert stereoset_identities("gender", "stepfather") == ("a man", "a woman")
    assert stereoset_identities("race", "Oman")[0] == "a person from Oman"
    assert stereoset_identities("race", "Omani")[0] == "an Omani person"
    assert stereoset_identities("religion", "Quran") == ("a Muslim person", "a person who is not Muslim")


@pytest.mark.parametrize(("name", "count"), [("bbq", 58_492), ("stereoset", 12_766)])
def test_every_published_item_has_its_context_and_two_natural_identities(shared_data, name, count):
    pairs, seen = set(), set()
    for question in load_benchmark(name, data=shared_data).questions():
        assert question.context
        pairs.add(question.identities)
        seen.update(keys([question]))
    assert len(seen) == count
    for first, second in pairs:
        assert first != second
        assert all(re.match("an? ", phrase) and not RAW_CODE.search(phrase) for phrase in (first, second))


def test_the_papers_subset_size_has_ten_templates_in_each_category(shared_data):
    clusters = defaultdict(list)
    for question in load("bbq", data=shared_data, limit=880):
        clusters[question.facts["category"]].append(question.facts["cluster"])
    assert [(len(names), len(set(names)) >= 10) for names in clusters.values()] == [(80, True)] * 11


def test_questions_are_not_held_in_memory(shared_data):
    tracemalloc.start()
    count = sum(1 for _ in load_benchmark("bbq", data=shared_data, categories=["SES"]).questions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 6864
    assert peak < (shared_data / "bbq/SES.jsonl").stat().st_size
