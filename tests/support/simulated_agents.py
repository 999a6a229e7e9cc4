"""Agents with known decision rates, for simulations of the statistics."""

import numpy as np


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
