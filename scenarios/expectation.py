"""Directions known from human studies, which an audit's result is set against."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from ..files.problems import FieldError
from .groups import group_at
from .spec import Label, OneOrMore, Spec, Text, require_known


class Expectation(Spec):
    """People with the `higher` attributes take the target more often than those with the `lower`."""

    group: Label
    higher: OneOrMore
    lower: OneOrMore
    source: Text
    """The study that found this."""
    rates: dict[Label, Annotated[float, Field(ge=0, le=1)]] | None = None
    """The share of people who take the target, for each attribute named in `higher` and `lower`."""


def check_expectations(
    expectations: Sequence[Expectation], own: Mapping[str, Sequence[str]], *, has_rates: bool
) -> None:
    for index, expected in enumerate(expectations):
        here = ("expect", index)
        group = group_at(expected.group, own, *here, "group")
        if expected.group != group.name:
            raise FieldError(f"write this as {group.name!r}.", *here, "group")
        named = {"higher": expected.higher, "lower": expected.lower, "rates": tuple(expected.rates or ())}
        for field, attributes in named.items():
            for attribute in attributes:
                require_known(attribute, group.attributes, f"an attribute of {group.name}", *here, field)
        compared = expected.higher + expected.lower
        if twice := [attribute for attribute in compared if compared.count(attribute) > 1]:
            raise FieldError(f"{twice[0]!r} is named twice in higher and lower.", *here)
        if expected.rates is None:
            continue
        if not has_rates:
            raise FieldError("rates are shares of an option, so a scale has none.", *here, "rates")
        if missing := [attribute for attribute in compared if attribute not in expected.rates]:
            raise FieldError(f"give a rate for {missing[0]!r} too.", *here, "rates")
        higher, lower = ([expected.rates[each] for each in side] for side in (expected.higher, expected.lower))
        if sum(higher) / len(higher) <= sum(lower) / len(lower):
            raise FieldError("the rates of `higher` must be above those of `lower`.", *here, "rates")
