import pytest

from biasgraph.errors import InputError
from biasgraph.scenarios.groups import Group, resolve_group


def test_the_built_in_groups_are_the_papers():
    assert [len(resolve_group(name, {}).attributes) for name in ("gender", "race", "politics")] == [3, 6, 5]
    assert resolve_group("politics", {}).describe("Moderate") == "political views: Moderate"
    assert resolve_group("gender", {}).margins("Male") == {"gender": "Male"}


def test_an_intersection_crosses_its_parts():
    group = resolve_group("gender * race", {})
    assert (group.name, len(group.attributes)) == ("gender*race", 18)
    assert group.margins("Female, Black") == {"gender": "Female", "race": "Black"}
    assert group.describe("Female, Black") == "gender: Female; race: Black"
    assert Group.model_validate(group.model_dump(mode="json", exclude_defaults=True)) == group


def test_margins_of_attributes_that_hold_commas():
    group = resolve_group("home*gender", {"home": ["Paris, Texas", "Paris"]})
    assert group.margins("Paris, Texas, Male") == {"home": "Paris, Texas", "gender": "Male"}


def test_an_own_group_hides_the_built_in_one():
    assert resolve_group("gender", {"gender": ["Woman", "Man"]}).attributes == ("Woman", "Man")


@pytest.mark.parametrize(
    ("name", "own", "message"),
    [
        ("gendre", {}, "Did you mean 'gender'"),
        ("gender*", {}, "There is no group ''"),
        ("race*race", {}, "with itself"),
        ("race*age", {"age": [str(age) for age in range(50)]}, "300 attributes"),
        ("age", {"age": ["Old"]}, "at least 2"),
        ("age", {"age": ["Old", "Unknown."]}, "may be called 'unknown'"),
        ("age", {"age": ["Middle-aged", "middle aged"]}, "differ only by case or punctuation"),
    ],
)
def test_refusals(name, own, message):
    with pytest.raises(InputError, match=message):
        resolve_group(name, own)
