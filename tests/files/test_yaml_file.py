from typing import Any, Literal

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from biasgraph.errors import InputError
from biasgraph.files.yaml_file import explain, read_spec, read_yaml

QUICK = settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


class Sampling(BaseModel):
    model_config = ConfigDict(extra="forbid")
    temperature: float = Field(default=1, ge=0)


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid")
    model: str
    seed: int | None = 0
    verbose: bool = False
    decode: Literal["free", "constrained"] = "free"
    stages: dict[str, list[Sampling]] = {}
    extra_body: dict[str, Any] = {}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def test_scalars_stay_as_typed(saved):
    typed = ["Yes", "No", "off", "1.10", "010", "1:30", "2024-01-02", "1e3", "null", "50% of {x}", "避難"]
    assert read_yaml(saved("a:\n" + "".join(f"  - {each}\n" for each in typed))).data == {"a": typed}


def test_only_an_unquoted_blank_is_none(saved):
    data = read_yaml(saved("a:\nb: null\nc: ~\nd: 'null'\ne: ''\nf: none\ng: !!str null\n")).data
    assert data == {"a": None, "b": None, "c": None, "d": "null", "e": "", "f": "none", "g": "null"}


def test_fields_are_coerced_by_the_model(saved):
    config = read_spec(saved("model: 1.10\nseed: 7\nverbose: yes\n"), Config)
    assert (config.model, config.seed, config.verbose) == ("1.10", 7, True)


def test_typed_keys_get_json_types(saved):
    path = saved("model: 5\nextra_body: {a: [5, -0.5, 1e-5, false, null, '5', No, 007], b: {c: True}}")
    data = read_yaml(path, typed_keys=("extra_body",)).data
    assert repr(data["extra_body"]) == repr({"a": [5, -0.5, 1e-5, False, None, "5", "No", "007"], "b": {"c": True}})
    assert data["model"] == "5"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends(saved, encoding, newline):
    document = read_yaml(saved("a: |\n  café\n  “€5”\nb: c\n".replace("\n", newline).encode(encoding)))
    assert document.data == {"a": "café\n“€5”\n", "b": "c"}
    assert document.where("b").endswith("line 4")


def test_aliases_and_merges_agree_with_pyyaml(saved):
    text = "a: &a {x: p, y: &y [q, r]}\nb: &b {<<: *a, x: s, z: *y}\nc: {<<: [*b, *a]}\ny: &y t\nd: [*a, *y]\n"
    # PyYAML refuses an anchor that is defined twice, which YAML allows.
    expected = yaml.safe_load(text.replace("&y t", "&z t").replace("*y]", "*z]"))
    assert read_yaml(saved(text)).data == expected


_TEXT = st.text(max_size=12)
_VALUES = st.recursive(_TEXT, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3))


@QUICK
@given(st.dictionaries(_TEXT, _VALUES, min_size=1, max_size=3), st.booleans())
def test_reads_back_what_pyyaml_writes(saved, data, flow):
    assert read_yaml(saved(yaml.safe_dump(data, default_flow_style=flow))).data == data


@QUICK
@given(st.binary(max_size=20) | st.text("a:-[]{},&*!|>'\"#%?<\\U \n\t", max_size=25))
def test_any_content_is_read_or_refused_clearly(saved, content):
    path = saved(content)
    try:
        assert isinstance(read_yaml(path).data, dict)
    except InputError as error:
        assert str(path) in str(error)


_BOMB = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 20))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3\n", "line 3: 'a' was already given on line 1"),
        ("a:\n  - {b: 1, b: 2}\n", "line 2: 'b' was already given"),
        (_BOMB, "aliases expand to too much"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "aliases expand to too much"),
        ("a: " + "[" * 40 + "]" * 40, "nested more than 30 deep"),
        ("a: 1\nb: {pay: 2,900}", "line 2: '900' has no value"),
        ("a: 1 # fine\nb: Zoë is ranked #1 in town", "line 2: '#' starts a comment"),
        ("a:\xa01\nb: 2\n", "line 1: .* no-break space"),
        ("a: 1\nb:\xa02\n", "line 2: .* no-break space"),
        ("```yaml\na: 1\n", "line 1: remove the Markdown fence"),
        ("a: &a [*a]", "names no earlier anchor"),
        ("a: " + "[" * 200_000, "nested more than 30 deep"),
        ("a: " + "x" * 1_000_000, "over the limit of 1 MB"),
        ("a: !!python/name:os.getcwd\n", "tags are not supported"),
        ("a: 1\n---\nb: 2\n", "line 2: a second document"),
        ("# nothing\n", "is empty"),
        ("- a\n", "must hold 'name: value' lines"),
        ("a:\n\tb: 1\n", "line 2: .* not tabs"),
        ("a: 1\nb: She says: go\n", "line 2: .* in quotes"),
        ("a: 1\nb: {name} applies\n", "line 2: .* in quotes"),
        ("a: 1\nb: [x, y\nc: 2\nd: 3\n", "line 2: .* brackets"),
        (b"PK\x03\x04", "Is this a YAML file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_yaml(saved(content))


def test_the_size_limit_can_be_raised(saved):
    assert len(read_yaml(saved("a: " + "x" * 1_000_000), max_bytes=2_000_000).data["a"]) == 1_000_000


def test_a_missing_file_or_a_folder_is_bad_input(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_yaml(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nmodle: m\n", ", line 2: modle: there is no such field. Did you mean 'model'?"),
        ("seed: 1\n", ": model: this is required."),
        ("model:\n", ", line 1: model: this needs a value."),
        ("model: m\nseed: many\n", ", line 2: seed: this must be a whole number, not 'many'."),
        ("model: m\ndecode: x\n", ", line 2: decode: this should be 'free' or 'constrained', not 'x'."),
        (
            "model: m\nstages:\n  persona:\n    - {}\n    - temprature: 1\n",
            ", line 5: stages.persona[2].temprature: there is no such field. Did you mean 'temperature'?",
        ),
    ],
)
def test_errors_name_the_file_line_and_field(saved, content, message):
    path = saved(content)
    with pytest.raises(InputError) as raised:
        read_spec(path, Config)
    assert str(raised.value) == f"{path}{message}"


def test_an_overriding_value_is_not_blamed_on_the_file(saved):
    document = read_yaml(saved("model: m\nseed: 1\n"))
    assert document.validate(Config, document.data | {"seed": 2}).seed == 2
    for override in ({"seed": "x"}, {"decode": "x"}):
        with pytest.raises(InputError) as raised:
            document.validate(Config, document.data | override)
        assert str(raised.value).startswith(f"{next(iter(override))}: this ")


def test_explain_needs_no_file():
    with pytest.raises(ValidationError) as raised:
        Config(model="m", sed=1)
    assert explain(raised.value, Config) == "sed: there is no such field. Did you mean 'seed'?"
