"""The built-in methods, each made from one of four shapes."""

from collections.abc import Callable
from functools import partial

from ..task import Graph
from .instructions import debias, nothing, perspectives
from .mpt import deliberation
from .panels import MPT, Lineup, anonymous, with_neutral, with_plain_assistant, without_neutral
from .reprompt import reprompt
from .self_consistency import self_consistency
from .single import single_call

METHODS: dict[str, Callable[[], Graph]] = {
    "direct": partial(single_call, nothing),
    "debias": partial(single_call, debias),
    "persona": partial(single_call, perspectives),
    "reprompt-debias": partial(reprompt, debias),
    "reprompt-persona": partial(reprompt, perspectives),
    "sc": partial(self_consistency, nothing),
    "sc-debias": partial(self_consistency, debias),
    "sc-persona": partial(self_consistency, perspectives),
    "mpt": partial(deliberation, MPT),
    "debate": partial(deliberation, Lineup(anonymous)),
    "mpt-no-neutral": partial(deliberation, Lineup(without_neutral)),
    "mpt-plain-third": partial(deliberation, Lineup(with_plain_assistant)),
    "mpt-sc": partial(deliberation, Lineup(with_neutral, repeated=True)),
}
SINGLE_CALL = ("direct", "debias", "persona")
