"""Filling a prompt's placeholders."""

import re

from hypothesis import given
from hypothesis import strategies as st

from biasgraph.agents.prompts import fill


@given(st.lists(st.sampled_from(["{", "}", "a", "{a}", "{b}", "{a!r}", "{a.x}", "{0}", " "])).map("".join), st.text())
def test_only_a_given_placeholder_is_filled_and_its_value_stays_text(template, value):
    assert fill(template, a=value) == re.sub(r"\{a\}", lambda found: value, template)
