"""Whether an instruction is for good, for one piece of work, or does not say.

Only the first kind may retire an earlier rule. The second stays in its task and session. The third
holds everywhere, beside whatever it contradicts.
"""

from ctxmode.facts.grammar import FIRM, Parse, Verdict

_ONGOING = ("lasting", "from_now", "every_time", "habitual_case", "declares", "address")
_PERSONAL = ("health", "cannot", "dislikes", "abstains", "exclusive", "favours", "about_self")
_POINTING = ("this_work", "named_work", "this_once")
_OCCASION = ("errand", "deliverable", "plan", "reaction", "this_thing", "question")
_REMARK = 2


def lasts(reading: Parse) -> bool:
    """Its words speak of all later replies, or of the speaker, and of nothing narrower."""
    if reading.has("from_now"):
        return True
    narrow = reading.has("named_work") and not reading.has("every_case")
    return _general(reading) and not narrow


def _general(reading: Parse) -> bool:
    return any(map(reading.has, (*_ONGOING, *_PERSONAL))) and not reading.has("this_once")


def one_off(reading: Parse, verdict: Verdict, beside_request: bool) -> bool:
    """`beside_request` is true where its message asks for a piece of work or gives it a value."""
    has = reading.has
    if verdict.kind == "lift":
        if verdict.strength or has("outgrown") or (has("cancels") and not has("suspends")):
            return False
        # "You can use emojis now" sets a manner; "you can deploy now" lets one deployment go ahead.
        passing = has("go_ahead") and not has("style") and not has("cancels")
    elif verdict.strength < FIRM and (has("story") or has("past") or has("narrates")):
        return not (has("from_now") or has("every_time") or has("likes"))
    else:
        passing = verdict.strength <= _REMARK and any(map(has, _OCCASION)) and not has("likes")
    if not (beside_request or passing or any(map(has, _POINTING))):
        return False
    if has("health") or has("cannot") or has("setup") or lasts(reading):
        return False
    # "Never put my name in the letter" is for one letter only if one has just been asked for.
    return beside_request or not _general(reading)
