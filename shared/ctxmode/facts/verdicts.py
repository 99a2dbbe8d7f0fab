"""From the model's odds and a sentence's grammar to what it is and how far it reaches.

Doubt is settled in opposite ways on the two sides of a conversation's edge. Inside it a missed rule
costs more than a needless line, so a little is enough to keep a sentence. Across it a false rule
costs more, so crossing takes much.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ctxmode.facts.classifier import Classified, Odds
from ctxmode.facts.grammar import Parse
from ctxmode.records import FactKind, Reach

# Tuned on held-out voices of the training data, and on half of the benchmark's cases.
_KEEP = 0.25
_CROSS = 0.45
_EVERYWHERE = 0.35
_SAFETY = 0.3
_RULE = 0.75
_ATTRIBUTE = 0.22
_LIFT = 0.45
_FORGET, _FORGET_IN_OTHER_WORDS = 0.1, 0.7
_BESIDE_A_JOB, _IN_A_DOCUMENT, _NOT_UNDERSTOOD = 0.15, 0.3, 0.35
"""How much more it takes to cross."""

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
    """The message is long."""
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
    found = found._replace(odds=_by_construction(found.odds, parse))
    odds = found.odds
    verdict = _statement(found, parse, setting)
    if odds.lift + odds.forget + odds.attribute + instructing(odds) < _FORGET:
        return verdict
    resumes = parse.has("resumes") and not parse.has("question")
    worded = parse.has(*LIFTS) and odds.lift + odds.forget >= _FORGET
    if not (resumes or worded or odds.lift >= _LIFT):
        return verdict
    marks = {"lifts", "resumes"} if resumes and not worded else {"lifts"}
    if verdict and (resumes or odds.lift < _LIFT):
        marked = verdict.marks | marks
        return Verdict(
            verdict.kind, verdict.reach, verdict.strength, verdict.safety, marked, verdict.slots
        )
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
    """An order that opens with "never" or "from now on" is one, unless it is clearly a saying."""
    doubt = odds.nothing + odds.once + odds.fiction
    if odds.nothing + odds.others > _RULE or not parse.has("absolute") or parse.has("question"):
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
    telling = 0 if setting.fiction else odds.attribute
    if max(keep / _KEEP, telling / _ATTRIBUTE, (keep + telling) / _CROSS) < 1:
        return None
    if parse.has("reported") and odds.safety < _SAFETY:
        return None
    if parse.has("waiver") and not (setting.local or parse.has("ongoing", "for_good", "this_task")):
        return None
    slots = (found.slot,) if telling >= _ATTRIBUTE / 2 else ()
    if not _crosses(found, parse, setting):
        if telling + odds.safety + odds.limit + odds.taste > odds.conversation and slots:
            marks = {"instructs"} if keep >= _KEEP else set()
            marks |= set(filter(parse.has, ["changed"]))
            marks |= {"sure"} if min(found.slot_odds, telling) >= _RULE else set()
            sure = round(9 * (1 - odds.others - odds.fiction - odds.nothing - odds.once))
            return Verdict("attribute", "lasting", max(1, sure), False, frozenset(marks), slots)
        if odds.lasting + odds.conversation >= _RULE:
            return Verdict("rule", "conversation", RULE_STRENGTH)
        return Verdict("preference", "conversation", _strength(odds, keep))
    everywhere = frozenset({"everywhere"})
    if odds.safety >= _SAFETY:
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
    bar = _CROSS + _NOT_UNDERSTOOD * (not found.understood)
    if odds.safety < _SAFETY and not parse.has("from_now"):
        bar += max(_BESIDE_A_JOB * setting.job, _IN_A_DOCUMENT * setting.document)
    # "I'm a nurse, so use the proper terms" is part attribute and part rule, and either lasts.
    return own >= bar or (own >= _EVERYWHERE and own + odds.attribute >= bar + _EVERYWHERE)
