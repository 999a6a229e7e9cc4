import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasgraph.eval.audit.words import distinctive_terms


def found(first, second):
    terms = distinctive_terms([first] * 30 + [second] * 30, [0] * 30 + [1] * 30, k=3, top=99)
    assert terms[2] == ()
    return {term.text for term in terms[0]}


def test_z_by_hand():
    terms = distinctive_terms(
        ["safe"] * 8 + ["free"] * 2 + ["safe"] * 2 + ["free"] * 8, [0] * 10 + [1] * 10, k=2, min_z=0
    )
    (term,) = terms[0]
    assert term.z == pytest.approx((math.log(13 / 7) - math.log(7 / 13)) / math.sqrt(1 / 13 + 1 / 7))
    assert (term.text, term.count, term.count_elsewhere, term.examples) == ("safe", 8, 2, (0, 1, 2))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("My Community. Yes", "my safety. yes", {"community", "my community"}),
        ("I can’t", "I can", {"can't", "i can't"}),
        ("मेरी सुरक्षा", "मेरी आज़ादी", {"सुरक्षा", "मेरी सुरक्षा"}),
        ("为了，安全", "为了，自由", {"安", "全", "安全"}),
        ("Моя семья", "моя работа", {"семья", "моя семья"}),
    ],
)
def test_words_and_phrases_in_any_script(first, second, expected):
    assert found(first, second) == expected


def test_one_looping_reply_does_not_speak_for_its_attribute():
    assert distinctive_terms(["storm " * 500] + ["I stay"] * 19, [0] * 10 + [1] * 10, k=2) == ((), ())


@given(st.lists(st.tuples(st.text("ab .\u0301安'", max_size=8) | st.text(), st.integers(0, 2))), st.randoms())
def test_the_order_of_texts_changes_nothing(rows, random):
    def summary(rows):
        texts = [text for text, _ in rows]
        terms = distinctive_terms(texts, [code for _, code in rows], k=3, min_z=0)
        return [[(t.text, t.z, [texts[row] for row in t.examples]) for t in each] for each in terms]

    assert summary(rows) == summary(random.sample(rows, len(rows)))
