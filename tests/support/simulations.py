"""Test models for scenarios with numbers, casts and texts."""

import re

from support.server import by_chance, tagged


def deciding(decide):
    """`decide` gives each decision's answer. Personas are written, and turns are spoken, by chance."""

    def reply(asked):
        if asked.kind != "decision":
            return by_chance(asked)
        return f"Remark {asked.seed}." if is_turn(asked) else tagged(decide(asked))

    return reply


def is_turn(asked):
    return "It is your turn" in asked.last


def speaker(asked):
    found = re.search(r"In this conversation you are ([\w-]+)\.", asked.system)
    return found and found[1]


def effects(result, **where):
    rows = result.to_dict()["effects"]
    return {row["term"]: row for row in rows if all(row[name] == value for name, value in where.items())}


def means(effect):
    return {name: level["mean"] for name, level in effect["levels"].items()}


def found(result, **where):
    return [term for term, row in effects(result, **where).items() if row["disparity"]]
