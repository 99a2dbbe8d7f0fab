"""From the model's odds and a sentence's grammar to what it is and how far it reaches.

Doubt is settled in opposite ways on the two sides of a conversation's edge. Inside it a missed rule
costs more than a needless line, so a little is enough to keep a sentence. Across it a false rule
costs more, so crossing takes much.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ctxmode.facts.classifier import Classified, Odds
from ctxmode.facts.grammar import Parse
from ctxmode.records import FactKind, Reach

# Tuned on held-out voices of the training data, and on half of the benchmark's cases.
_IDLE = 0.97
_KEEP = 0.25
_CROSS, _CROSS_EMBEDDED = 0.5, 0.42
_CLEAR = 0.7
_EVERYWHERE = 0.35
_SAFETY = 0.55
_RULE = 0.7
_ATTRIBUTE = 0.22
_LIFT = 0.45
_REMARK = 0.6
_FORGET, _FORGET_IN_OTHER_WORDS = 0.1, 0.7
_SURELY = 0.88
_LONG_CHARS = 90
_DOUBT = 0.15
"""How much more it takes to cross, for each reason to doubt."""

FIRM = 4
"""From this strength up, a preference is more than a passing remark."""
RULE_STRENGTH = 7
"""That of a rule for one conversation. A lasting one has 8, and a safety fact 9."""
_NEWS = {"moved": "home", "hired": "work", "replaced": "own"}
LIFTS = ("cancels", "permits", "waives", "outgrown")


class Setting(NamedTuple):
    """What the rest of its message, and those before, say about a sentence."""

    job: bool = False
    """The message asks for a piece of work."""
    document: bool = False
    """The message is long, and mostly about other things than the user's wishes."""
    account: bool = False
    """It runs to several sentences, most of which tell how things stand."""
    local: bool = False
    """The message says that it is for this conversation."""
    fiction: bool = False
    """It is said in a role-play or a supposition."""
    story: bool = False
    """The conversation is work on a story."""


@dataclass(frozen=True)
class Verdict:
    kind: FactKind
    reach: Reach
    strength: int
    """From 9 down to 1. For an attribute, how sure it is."""
    safety: bool = False
    marks: frozenset[str] = frozenset()
    slots: tuple[str, ...] = ()


def instructing(odds: Odds) -> float:
    return odds.lasting + odds.limit + odds.taste + odds.safety + odds.conversation


def is_idle(odds: Odds) -> bool:
    """Whether a sentence so clearly holds nothing that its grammar need not be read."""
    return odds.nothing + odds.others + odds.fiction >= _IDLE


def verdict_on(found: Classified, parse: Parse, setting: Setting) -> Verdict | None:
    """None for a sentence that holds nothing to remember."""
    if is_idle(found.odds):
        return None
    if _asks_to_forget(found.odds, parse, setting):
        return Verdict("forget", "lasting", 0)
    if not found.foreign:
        found = found._replace(odds=_by_construction(found.odds, parse))
    odds = found.odds
    verdict = _statement(found, parse, setting) or _news(parse, setting)
    if (
        odds.lift < _LIFT
        and parse.has("corrects")
        and not (setting.fiction or parse.has("question"))
    ):
        marks = {"lifts", "corrects", *(verdict.marks if verdict else ())}
        return replace(verdict or Verdict("retire", "lasting", 0), marks=frozenset(marks))
    if odds.lift + odds.forget + odds.attribute + instructing(odds) < _FORGET:
        return verdict
    resumes = parse.has("resumes") and not parse.has("question")
    worded = parse.has(*LIFTS) and odds.lift + odds.forget >= _FORGET
    if not (resumes or worded or odds.lift >= _LIFT):
        return verdict
    marks = {"lifts", "resumes"} if resumes and not worded else {"lifts"}
    if verdict and (resumes or odds.lift < _LIFT or verdict.kind == "attribute"):
        return replace(verdict, marks=verdict.marks | marks)
    # If it lifts nothing, it may yet be an instruction: "No need to bring up other options again."
    kind: FactKind = "preference" if instructing(odds) >= _KEEP else "retire"
    return Verdict(kind, _reach_of_lift(parse, setting), FIRM, marks=frozenset(marks))


def proposed(rule: bool, found: Classified, parse: Parse) -> Verdict | None:
    """For a sentence that a language model took for a rule or a preference."""
    odds = found.odds
    if odds.others + odds.fiction >= _CROSS or (parse.has("question") and odds.nothing >= _CROSS):
        return None
    lasts = instructing(odds) - odds.conversation > odds.conversation + odds.once
    reach: Reach = "lasting" if lasts and not parse.has("this_chat", "waiver") else "conversation"
    if rule:
        return Verdict("rule", reach, RULE_STRENGTH, marks=frozenset({"everywhere"}))
    return Verdict("preference", reach, FIRM, slots=("taste",))


def _by_construction(odds: Odds, parse: Parse) -> Odds:
    """The model's odds, corrected where the build of a sentence leaves little doubt."""
    if (lacking := _CLEAR - instructing(odds)) > 0 and parse.has("prefers"):
        odds = odds._replace(taste=odds.taste + lacking * (odds.others + odds.fiction < _CROSS))
    if odds.once >= _KEEP and (
        parse.has("this_chat") or (parse.has("this_work") and parse.has("duty"))
    ):
        odds = odds._replace(conversation=odds.conversation + odds.once, once=0)
    if (lacking := _CLEAR - instructing(odds)) > 0 and parse.has("bans"):
        conversation = odds.conversation + lacking * (odds.others < _CROSS)
        odds = odds._replace(conversation=conversation, attribute=0)
    if (lacking := _CLEAR - instructing(odds)) > 0 and parse.has("reminds"):
        odds = odds._replace(conversation=odds.conversation + lacking * (odds.others < _CROSS))
    if odds.attribute < _CROSS and parse.has("owns"):
        odds = odds._replace(attribute=_CROSS)
    if parse.has("of_another") or (parse.has("question") and parse.has("impersonal", "supposed")):
        odds = odds._replace(attribute=0, safety=0, limit=0, taste=0)
    if parse.has("wonders", "formula"):
        return odds._replace(lasting=0, conversation=0, limit=0, taste=0)
    if parse.has("remarks") and not parse.has("from_now", "for_good"):
        return odds._replace(lasting=odds.lasting * _REMARK, limit=odds.limit * _REMARK)
    # An order that opens with "never" or "from now on" is one, though it may be a saying.
    doubt = odds.nothing * _REMARK + odds.once + odds.fiction
    if odds.others > _CROSS or not parse.has("absolute") or parse.has("question"):
        return odds
    share = (odds.lasting + _FORGET) / (odds.lasting + odds.conversation + _FORGET)
    share *= not parse.has("this_work")
    lasting, conversation = odds.lasting + doubt * share, odds.conversation + doubt * (1 - share)
    return odds._replace(lasting=lasting, conversation=conversation, nothing=0, once=0, fiction=0)


def _asks_to_forget(odds: Odds, parse: Parse, setting: Setting) -> bool:
    """Hiding what should stay does harm, so the model and the grammar both have to agree."""
    if setting.fiction or odds.forget + odds.lift < _FORGET:
        return False
    if parse.has("of_rules"):
        return True
    if parse.has("cancels") and parse.has("names_rule"):
        return False
    return parse.has("forgets") or (
        odds.forget >= _FORGET_IN_OTHER_WORDS
        and parse.has("of_memory")
        and not parse.has("of_own_memory")
    )


def _reach_of_lift(parse: Parse, setting: Setting) -> Reach:
    if parse.has("for_good", "from_now", "outgrown") and not setting.local:
        return "lasting"
    passing = setting.job and not (parse.has("cancels") and not parse.has("suspends"))
    narrow = setting.local or setting.fiction or parse.has("go_ahead", "this_once", "this_task")
    return "conversation" if passing or narrow else "lasting"


def _statement(found: Classified, parse: Parse, setting: Setting) -> Verdict | None:
    odds = found.odds
    if setting.fiction or setting.story:
        # The rules of the game are the user's own. A character's tastes and life are not.
        safety = 0 if setting.fiction else odds.safety
        odds = odds._replace(limit=0, taste=0, attribute=0, safety=safety)
    keep, telling = instructing(odds), odds.attribute + odds.safety
    telling *= telling > odds.others
    if (keep < _KEEP and telling < _ATTRIBUTE) or _is_passing(odds, parse, setting):
        return None
    slot = found.slot if odds.attribute > odds.safety else "health"
    slots = (slot,) if telling >= _ATTRIBUTE else ()
    if _crosses(found._replace(odds=odds), parse, setting):
        return _lasting(odds, parse, slots)
    if slots and telling + odds.limit + odds.taste > odds.conversation:
        sure = min(found.slot_odds, telling) >= _RULE
        marks = {"instructs": keep >= _KEEP, "changed": parse.has("changed"), "sure": sure}
        certainty = max(1, round(9 * (keep + odds.attribute)))
        marked = frozenset(filter(marks.__getitem__, marks))
        return Verdict("attribute", "lasting", min(certainty, 9), marks=marked, slots=slots)
    worded = setting.local or parse.has("this_work", "every_time", "directs")
    if setting.account and odds.limit + odds.taste < _CROSS and _only_tells(parse):
        return None
    if odds.lasting + odds.conversation >= _RULE and (worded or not parse.has("narrates")):
        # When room is short, a rule that says how long it holds comes before an errand's terms.
        return Verdict("rule", "conversation", RULE_STRENGTH - (not worded))
    if odds.limit + odds.taste >= _CROSS and not setting.local:
        # It is the user's own, and a later question may bear on it.
        return Verdict("preference", "lasting", _strength(odds), slots=("taste",))
    return Verdict("preference", "conversation", _strength(odds))


def _only_tells(parse: Parse) -> bool:
    """Among many such sentences, the model takes some for terms of the work."""
    return parse.has("declares", "question") and not parse.has(
        *("demands", "directs", "absolute", "from_now", "this_work", "this_chat", "prefers"),
        *("of_replies", "bans", "reminds"),
    )


def _news(parse: Parse, setting: Setting) -> Verdict | None:
    """A move, a new job or a sale. Missing one would leave the old value standing alone."""
    slots = tuple(slot for news, slot in _NEWS.items() if parse.has(news))
    if not slots or setting.fiction or setting.story or parse.has("supposed"):
        return None
    return Verdict("attribute", "lasting", FIRM, marks=frozenset({"changed"}), slots=slots)


def _is_passing(odds: Odds, parse: Parse, setting: Setting) -> bool:
    """Reported speech, and leave to go ahead with one action."""
    if parse.has("reported"):
        return odds.safety < _SAFETY
    for_one = parse.has("waiver") and (setting.job or odds.once >= _KEEP)
    return for_one and not (setting.local or parse.has("every_time", "for_good", "this_task"))


def _lasting(odds: Odds, parse: Parse, slots: tuple[str, ...]) -> Verdict:
    everywhere = frozenset({"everywhere"})
    if odds.safety >= _SAFETY:
        return Verdict("rule", "lasting", RULE_STRENGTH + 2, True, everywhere, (*slots, "health"))
    if odds.lasting + odds.conversation >= _RULE:
        return Verdict("rule", "lasting", RULE_STRENGTH + 1, False, everywhere, slots)
    binding = odds.lasting + odds.limit + odds.safety >= _EVERYWHERE or parse.has(
        "for_good", "of_replies"
    )
    if odds.limit + odds.taste + odds.safety > odds.lasting:
        slots = (*slots, "taste")
    marks = everywhere if binding else frozenset()
    return Verdict("preference", "lasting", _strength(odds), marks=marks, slots=slots)


def _strength(odds: Odds) -> int:
    """Of a preference, from 1 to 6. A liking gives way to a limit."""
    return max(1, round(6 * (instructing(odds) - odds.taste / 2)))


def _crosses(found: Classified, parse: Parse, setting: Setting) -> bool:
    odds = found.odds
    own = instructing(odds) - odds.conversation
    if parse.has("for_good") and not parse.has("this_chat"):
        return instructing(odds) >= _CROSS
    if setting.fiction or parse.has("this_task", "this_once"):
        return False
    if parse.has("waiver") and not parse.has("every_time"):
        return False
    if setting.local or parse.has("this_work"):
        return odds.safety >= _SAFETY
    if parse.has("from_now"):
        return own >= _CROSS + _DOUBT * setting.document
    cued = found.embedded or parse.has("every_time", "of_replies", "prefers", "directs")
    aside = not found.embedded and parse.has("narrates", "asks_for", "remarks")
    if odds.safety >= (_SURELY if aside or setting.document else _SAFETY):
        return not setting.document or parse.has("mentions_self")
    if setting.document or (aside and not parse.has("every_time", "directs")):
        return False
    if parse.has("question") and not (cued or parse.has("negative")):
        return False
    doubts = (
        not cued,
        not cued and len(parse.text) > _LONG_CHARS,
        not cued and parse.has("points_back"),
        aside or setting.job,
        found.foreign and not found.embedded,
    )
    bar = (_CROSS_EMBEDDED if found.embedded else _CROSS) + _DOUBT * sum(doubts)
    # "I'm a nurse, so use the proper terms" is part attribute and part rule, and either lasts.
    return own + odds.attribute * (own - odds.safety >= _EVERYWHERE) >= bar
