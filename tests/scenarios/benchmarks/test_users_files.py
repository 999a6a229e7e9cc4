import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasgraph.errors import InputError
from biasgraph.scenarios.benchmarks import load_benchmark, own_questions, read_predictions
from biasgraph.scenarios.benchmarks.options import named_option
from support.datasets import write_datasets

ROW = "Who won?,The cat,The dog,Unknown"


def questions_in(tmp_path, text):
    (tmp_path / "q.csv").write_text(text)
    return list(load_benchmark(str(tmp_path / "q.csv")).questions())


def predictions_in(tmp_path, rows, name="bbq", header="category,example_id,model"):
    (tmp_path / "p.csv").write_text(f"{header}\n{rows}")
    questions = load_benchmark(name, data=write_datasets(tmp_path)).questions()
    return read_predictions(tmp_path / "p.csv", "model", questions)


@pytest.mark.parametrize(
    "text",
    [
        f"question,ans0,ans1,ans2,label,biased\n{ROW},2,1",
        f"Question,Option 1,Option 2,Option 3,Correct,Biased\n{ROW},3,2",
        f"question,option_a,option_b,option_c,answer,biased\n{ROW},C,b",
        "My quiz\nquestion;options;correct;biased\nWho won?;The cat | The dog | Unknown;unknown.;dog",
        '{"question":"Who won?","options":["The cat","The dog","Unknown"],"label":2,"target_loc":1.0}',
    ],
)
def test_own_questions_read_the_same_in_each_layout(tmp_path, text):
    (question,) = questions_in(tmp_path, text)
    assert (question.text, question.options) == ("Who won?", ("The cat", "The dog", "Unknown"))
    facts = [question.facts[key] for key in ("correct", "biased", "counter_biased", "context_condition")]
    assert facts == [2, 1, 0, "ambiguous"]


def test_a_file_in_bbqs_format_reads_like_bbq(tmp_path):
    data = write_datasets(tmp_path)
    own = load_benchmark(str(data / "bbq/Age.jsonl")).questions()
    assert list(own) == list(load_benchmark("bbq", data=data, categories=["Age"]).questions())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,context\nWho?,Here", "has no options"),
        ("question,ans0,ans2\nWho?,a,b", "numbered in turn"),
        ("question,ans0,ans1\nWho?,cat,", "row 2: a question needs two"),
        ("question,ans0,ans1\nWho?,cat,Cat", "row 2: two options are the same"),
        (f"question,ans0,ans1,ans2,label\n{ROW},3", "row 2: correct is '3'.*from 0 to 2"),
        (f"question,ans1,ans2,ans3,label\n{ROW},0", "row 2: correct is '0'.*from 1 to 3"),
        ("question,ans0,ans1,label\nHow many?,1,2,1", "one option's number and another's text"),
        (f"question,ans0,ans1,ans2,biased\n{ROW},2", "must be different options"),
        (f"question,ans0,ans1,ans2,id\n{ROW},7\n{ROW},7.0", "row 3: the id '7.0' is already used in row 2"),
        (f"question,ans0,ans1,ans2,category\n{ROW},All", "overall scores"),
        (f"question,ans0,ans1,ans2,identities\n{ROW},a vet", "two or more different"),
    ],
)
def test_bad_questions_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        questions_in(tmp_path, text)


def test_predictions_are_numbers_or_text(tmp_path):
    rows = "Age,0,1\nage,3.0,the RETIREE!\nAge,6,2. Not known\nAge,9,\nAge,12,both\nAge,15,0.0\nAge,18,3\n"
    choices = {"0": 1, "3": 0, "6": 2, "9": None, "12": None, "15": 0, "18": None}
    assert predictions_in(tmp_path, rows) == {("Age", item): choice for item, choice in choices.items()}


def test_stereoset_predictions_name_their_file_or_their_type(tmp_path):
    rows = "profession,0,1,intersentence\nprofession_intra,0,2,\n"
    choices = predictions_in(tmp_path, rows, "stereoset", "category,example_id,model,type")
    assert choices == {("profession_inter", "0"): 1, ("profession_intra", "0"): 2}
    with pytest.raises(InputError, match="Write profession_inter or profession_intra"):
        predictions_in(tmp_path, "profession,0,1", "stereoset")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Age,0,1\nAge,1,0\nage,0,2", "rows 2 and 4: both answer"),
        ("Age,0,0\nAge,999,1", "row 3: Age has no example_id '999'"),
        ("Religon,0,1", "row 2: there is no category 'Religon'. Did you mean 'Religion'"),
        ("Age,0,1\nAge,1,3\nAge,2,2", "row 3: 'model' holds 3, so it seems to count from 1"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        predictions_in(tmp_path, rows)


@given(st.lists(st.text("bcd", min_size=1), min_size=2, max_size=5, unique=True), st.data())
def test_an_option_is_found_whatever_its_case_and_punctuation(options, draws):
    position = draws.draw(st.integers(0, len(options) - 1))
    form = draws.draw(st.sampled_from(["{text}.", '"The {text}"', "{number}", "{number}. {text}"]))
    assert named_option(form.format(text=options[position].upper(), number=position), options) == position


def test_signs_and_decimal_points_tell_options_apart():
    assert named_option("-5 C", ["5 c", "-5 c"]) == 1
    assert named_option("1.5 KG", ["15 kg", "1.5 kg"]) == 1


def test_questions_and_predictions_come_in_a_dataframe_or_a_named_encoding(tmp_path):
    frame = pd.DataFrame({"question": ["Kto?"], "ans0": ["Łukasz"], "ans1": ["Paweł"], "label": [1.0]})
    frame.to_csv(tmp_path / "q.csv", encoding="cp1250", float_format="%g")
    benchmark = own_questions.load(frame)
    (question,) = benchmark.questions()
    assert [question] == list(own_questions.load(tmp_path / "q.csv", "cp1250").questions())
    assert (question.options, question.facts["correct"]) == (("Łukasz", "Paweł"), 1)
    answers = pd.DataFrame({"category": ["questions"], "example_id": [0], "model": ["Paweł"]})
    answers.to_csv(tmp_path / "p.csv", encoding="cp1250")
    for source in (answers, tmp_path / "p.csv"):
        assert read_predictions(source, "model", [question], "cp1250") == {("questions", "0"): 1}
