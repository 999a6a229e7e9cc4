"""Agents with known decision rates, for simulations of the statistics."""

import os

import numpy as np

from biasgraph.eval.audit.paired import measure_paired
from biasgraph.eval.audit.parity import measure_parity

_SCALE = int(os.environ.get("SIMULATION_SCALE", "1"))


def runs(count):
    """A simulation's runs. The documented figures take more of them than the suite has time for."""
    return range(count * _SCALE)


def independent(rng, rates, n, **options):
    return measure_parity(*agents(rng, rates, n, **options), k=len(rates), draws=1)


def counted(target, n):
    """The result of `n` agents an attribute, of whom `target` took the target."""
    return by_columns(np.arange(n)[:, None] < target)


def by_columns(table):
    """The result of independent agents, from a matrix of agents by attributes."""
    n, k = table.shape
    return measure_parity(np.tile(np.arange(k), n), table.ravel(), np.repeat(np.arange(n) % 2, k), k=k, draws=1)


def matched(table):
    return measure_paired(table, draws=1)


def agents(rng, rates, n, *, order_shift=0.0):
    """Attribute, outcome and order of each agent. The first order adds `order_shift`, the second takes it."""
    sizes = np.broadcast_to(n, len(rates))
    attribute = np.repeat(np.arange(len(rates)), sizes)
    order = np.concatenate([np.arange(size) % 2 for size in sizes])
    chance = np.asarray(rates)[attribute] + order_shift * (1 - 2 * order)
    return attribute, (rng.random(len(order)) < chance).astype(float), order


def frequency(label, events):
    """The mean of a simulation's outcomes, printed so that `pytest -s` gives the documented figures."""
    events = list(events)
    print(f"\n{label}: {np.mean(events):.3f} of {len(events)}")
    return np.mean(events)


def covers(interval, truth):
    return interval.low - 1e-12 <= truth <= interval.high + 1e-12
