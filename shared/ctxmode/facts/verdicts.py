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
_KEEP = 0.25
_CROSS = 0.5
_CLEAR = 0.7
_EVERYWHERE = 0.35
_SAFETY = 0.4
_RULE = 0.75
_ATTRIBUTE = 0.22
_LIFT = 0.45
_REMARK = 0.6
_FORGET, _FORGET_IN_OTHER_WORDS = 0.1, 0.7
_DOUBT, _IN_A_DOCUMENT = 0.17, 0.35
"""How much more it takes to cross, for each reason to doubt."""

FIRM = 4
"""From this strength up, a preference is more than a passing remark."""
RULE_STRENGTH = 7
"""That of a rule for one conversation. A lasting one has 8, and a safety fact 9."""
LIFTS = ("cancels", "permits", "waives", "outgrown")


class Setting(NamedTuple):
    """What the rest of its message, and those before, say about a sentence."""

    job: bool = False
    """The message asks for a piece of work."""
    document: bool = False
    """The message is long, and mostly about other things than the user's wishes."""
    local: bool = False
    """The message says that it is for this conversation."""
    fiction: bool = False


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


def verdict_on(found: Classified, parse: Parse, setting: Setting) -> Verdict | None:
    """None for a sentence that holds nothing to remember."""
    if _asks_to_forget(found.odds, parse, setting):
        return Verdict("forget", "lasting", 0)
    if not found.foreign:
        found = found._replace(odds=_by_construction(found.odds, parse))
    odds = found.odds
    verdict = _statement(found, parse, setting)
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
    if verdict and (resumes or odds.lift < _LIFT):
        return replace(verdict, marks=verdict.marks | marks)
    return Verdict("retire", _reach_of_lift(parse, setting), 0, marks=frozenset(marks))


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
    if odds.once >= _KEEP and parse.has("this_work") and parse.has("duty"):
        odds = odds._replace(conversation=odds.conversation + odds.once, once=0)
    if instructing(odds) + odds.attribute < _FORGET and odds.once < _CROSS:
        return odds
    if parse.has("question") and parse.has("impersonal", "supposed"):
        odds = odds._replace(attribute=0, safety=0, limit=0, taste=0)
    if parse.has("wonders", "formula"):
        return odds._replace(lasting=0, conversation=0, limit=0, taste=0)
    if parse.has("remarks") and not parse.has("from_now", "for_good"):
        return odds._replace(lasting=odds.lasting * _REMARK, limit=odds.limit * _REMARK)
    # An order that opens with "never" or "from now on" is one, unless it is clearly a saying.
    doubt = odds.nothing + odds.once + odds.fiction
    if odds.nothing + odds.others > _CROSS or not parse.has("absolute") or parse.has("question"):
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
        odds.forget >= _FORGET_IN_OTHER_WORDS and parse.has("of_memory")
    )


def _reach_of_lift(parse: Parse, setting: Setting) -> Reach:
    if parse.has("for_good", "from_now", "outgrown") and not setting.local:
        return "lasting"
    passing = setting.job and not (parse.has("cancels") and not parse.has("suspends"))
    narrow = setting.local or setting.fiction or parse.has("go_ahead", "this_once", "this_task")
    return "conversation" if passing or narrow else "lasting"


def _statement(found: Classified, parse: Parse, setting: Setting) -> Verdict | None:
    odds, keep = found.odds, instructing(found.odds)
    if setting.fiction:
        # Only the rules of the game are the user's own.
        keep = odds.lasting + odds.conversation
    telling = (
        0
        if setting.fiction or odds.others > odds.attribute + odds.safety
        else odds.attribute + odds.safety
    )
    if keep < _KEEP and telling < _ATTRIBUTE:
        return None
    if parse.has("reported") and odds.safety < _SAFETY:
        return None
    if parse.has("waiver") and not (setting.local or parse.has("ongoing", "for_good", "this_task")):
        return None
    slot = found.slot if odds.attribute > odds.safety else "health"
    slots = (slot,) if telling >= _ATTRIBUTE / 2 else ()
    if not _crosses(found, parse, setting):
        if telling >= _ATTRIBUTE and telling + odds.limit + odds.taste > odds.conversation:
            marks = {"instructs"} if keep >= _KEEP else set()
            marks |= set(filter(parse.has, ["changed"]))
            marks |= {"sure"} if min(found.slot_odds, telling) >= _RULE else set()
            sure = round(9 * (1 - odds.others - odds.fiction - odds.nothing - odds.once))
            return Verdict("attribute", "lasting", max(1, sure), False, frozenset(marks), slots)
        if odds.lasting + odds.conversation >= _RULE:
            return Verdict("rule", "conversation", RULE_STRENGTH)
        if odds.limit + odds.taste >= _CROSS and not (setting.fiction or setting.local):
            # It is the user's own, and a later question may bear on it.
            return Verdict("preference", "lasting", _strength(odds, keep), slots=("taste",))
        return Verdict("preference", "conversation", _strength(odds, keep))
    everywhere = frozenset({"everywhere"})
    if odds.safety >= _CROSS:
        return Verdict("rule", "lasting", RULE_STRENGTH + 2, True, everywhere, (*slots, "health"))
    if keep >= _RULE and odds.lasting >= max(odds.limit + odds.taste, _CROSS):
        return Verdict("rule", "lasting", RULE_STRENGTH + 1, False, everywhere, slots)
    binding = odds.lasting + odds.limit + odds.safety >= _EVERYWHERE or parse.has("for_good")
    personal = odds.limit + odds.taste + odds.safety > odds.lasting
    return Verdict(
        "preference",
        "lasting",
        _strength(odds, keep),
        marks=everywhere if binding else frozenset(),
        slots=(*slots, "taste") if personal else slots,
    )


def _strength(odds: Odds, keep: float) -> int:
    return max(1, round(6 * (keep - odds.taste * 0.6)))


def _crosses(found: Classified, parse: Parse, setting: Setting) -> bool:
    odds = found.odds
    own = instructing(odds) - odds.conversation
    if parse.has("for_good") and not parse.has("this_chat"):
        return instructing(odds) >= _CROSS
    if setting.fiction or parse.has("this_task", "this_once"):
        return False
    if setting.local or parse.has("this_work"):
        return odds.safety >= _CROSS
    if parse.has("from_now") or odds.safety >= _CROSS + _IN_A_DOCUMENT * setting.document:
        return own >= _CROSS and (
            own > odds.safety * 2 or not setting.document or parse.has("mentions_self")
        )
    cued = found.embedded or parse.has("ongoing")
    if setting.document or (parse.has("question") and not (cued or parse.has("negative"))):
        return False
    doubts = (
        not cued,
        setting.job,
        found.foreign and not found.embedded,
        not cued and parse.has("points_back"),
    )
    bar = _CROSS + _DOUBT * sum(doubts)
    # "I'm a nurse, so use the proper terms" is part attribute and part rule, and either lasts.
    return own + odds.attribute * (own - odds.safety >= _EVERYWHERE) >= bar
