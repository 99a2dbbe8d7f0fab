"""Whether a later statement replaces an earlier one, might, or leaves it alone.

Wrongly retiring a rule loses it, while keeping two costs a line. So a statement replaces another
only when nothing in the older one is left unaccounted for.
"""

from enum import Enum

from ctxmode.facts.gist import Gist


class Relation(Enum):
    UNRELATED = 0
    RIVAL = 1
    REPLACES = 2


def those(relations: dict[int, Relation], *wanted: Relation) -> list[int]:
    return [number for number, relation in relations.items() if relation in wanted]


def restated(old: Gist, new: Gist) -> Relation:
    """How a new rule or preference bears on an old one."""
    opposed = old.negative != new.negative
    if opposed and old.words and old.words == new.words:
        return Relation.REPLACES
    if not old.subjects.isdisjoint(new.subjects):
        # "Don't call me Sam" sets no name, but "no more than 50 words" does set a length.
        sets = old.settings <= {"length", "budget"} or not (old.negative or new.negative)
        same = sets and old.settings and old.settings <= new.settings and old.rest == new.rest
        return Relation.REPLACES if same else Relation.RIVAL
    if opposed:
        shared, fewest = len(old.words & new.words), min(len(old.words), len(new.words))
        if 3 * shared >= 2 * fewest > 0 and 4 * shared >= len(old.words | new.words):
            return Relation.RIVAL
    # "Postgres 15", then "Postgres 16".
    for word in (differing := old.words ^ new.words):
        if not word[0].isdigit():
            return Relation.UNRELATED
    if differing and not old.words.isdisjoint(new.words):
        return Relation.RIVAL
    return Relation.UNRELATED


def lifted(rule: Gist, lift: Gist) -> Relation:
    """How a lift bears on a rule or preference."""
    shared, subject, cancels = (
        rule.words & lift.words,
        rule.subjects & lift.subjects,
        "cancels" in lift.marks,
    )
    if not subject and (not shared or 2 * len(shared) < min(len(rule.words), len(lift.words))):
        return Relation.UNRELATED
    if "partly" in lift.marks or not _right_way_round(rule, lift):
        return Relation.RIVAL
    if "permits" in lift.marks and _only_allows(rule, lift):
        return Relation.RIVAL
    if rule.words <= lift.words and (lift.words <= rule.words or cancels):
        return Relation.REPLACES
    rest = lift.rest if lift.settings else lift.words
    whole = not (rule.rest if rule.settings else rule.words)
    if subject and rule.subjects <= lift.subjects and whole and len(rest) <= 1:
        named = not lift.settings or lift.words <= rule.words or "permits" in lift.marks
        if named and not lift.rest:
            return Relation.REPLACES
    # "Forget the rule about sources" names a rule by part of it, which is safe if it has one part.
    enough = cancels or 2 * len(lift.words) > len(rule.words)
    if enough and lift.words and lift.words <= rule.words and "compound" not in rule.marks:
        return Relation.REPLACES
    return Relation.RIVAL


def _only_allows(rule: Gist, lift: Gist) -> bool:
    """Permission is what "not without asking" waits for, and "you can" may be for once."""
    if "gated" in rule.marks:
        return "gated" not in lift.marks
    return "go_ahead" in lift.marks and "ongoing" not in lift.marks


def _right_way_round(rule: Gist, lift: Gist) -> bool:
    """Permission lifts a ban, and "no need to" lifts a duty, but not the other way about."""
    if lift.marks & {"cancels", "outgrown"} or "length" in rule.subjects:
        return True
    if "waives" in lift.marks:
        return not rule.negative or "avoids" in lift.marks
    return rule.negative or bool(rule.settings and not lift.words <= rule.words)
