"""Explaining what became of a text: stored, anchored, summarised, recalled, sent or cut.

All of it is read from the store, the last prompt's settings included, so it can be asked from any
process and under any policy.
"""

from ctxmode import recall
from ctxmode.assembly.rendering import one_line
from ctxmode.errors import InputError
from ctxmode.explain.explanation import Explanation, Fate, Finding
from ctxmode.explain.inquiry import Inquiry
from ctxmode.explain.kept import KeptPrompt
from ctxmode.explain.phrase import Phrase
from ctxmode.explain.places import places_of
from ctxmode.policy import Policy
from ctxmode.runtime.context import ReadView, SessionContext
from ctxmode.runtime.recalling import checked_query, gist
from ctxmode.store import log

__all__ = ["Explanation", "Finding", "why"]

_SECTIONS = {
    "system": "the system prompt",
    "rules": "the standing rules and facts",
    "history": "the recent turns",
    "facts": "the current facts",
    "excerpts": "the recalled excerpts",
}


def why(context: SessionContext, text: str) -> Explanation:
    if not Phrase(checked_query(text)).words:
        raise InputError("why needs a text with a word in it, such as a few words of a message.")
    with context.read_view() as view:
        last = KeptPrompt.read(view.db, view.head)
        for phrase in (Phrase(text), Phrase(text, unfinished=True)):
            places, sections = places_of(view, phrase), _sections(phrase, last)
            if places or sections:
                break
        inquiry = Inquiry(view, places, last)
        findings = list(inquiry.findings())
        # "What is my deadline?" has the word, and does not tell the model the deadline.
        telling = [section for section in sections if section != "question"]
        fate = None if telling else inquiry.fate()
        if sections and (fate is None or fate.verdict == "no prompt"):
            names = (_SECTIONS.get(name, f"the {name}") for name in telling or sections)
            fate = Fate("sent", f"{'' if telling else 'only '}in {' and '.join(names)}")
        elif places and fate is None:
            fate = Fate("sent", "only in the question, which the host adds itself")
        fate = fate or _not_stored(view, text, last.policy if last else context.policy)
    known = last and fate.setting in Policy.model_fields
    value = getattr(last.policy, fate.setting) if last and known else None
    return Explanation(text, *fate, value, last.number if last else None, sections, findings)


def _sections(phrase: Phrase, last: KeptPrompt | None) -> list[str]:
    pieces = (piece for message in last.pieces() for piece in message) if last else ()
    return list(dict.fromkeys(piece.section for piece in pieces if phrase.is_in(piece.text)))


def _not_stored(view: ReadView, text: str, policy: Policy) -> Fate:
    whose = "this session" if len(view.family) == 1 else "this user's sessions"
    reason = f"no message, fact or summary of {whose} has these words in this order"
    query = recall.Query(gist(text), session=view.head.name)
    ids = {marks.name: marks.id for marks in view.family}
    ranking = recall.search(query, view.indexes, policy, 1)
    entries = {
        (found.session, entry.position): entry
        for found in ranking.candidates
        for entry in log.pick(view.db, ids[found.session], [found.position])
    }
    for hit in recall.hits(ranking, entries):
        where = "" if hit.session == view.head.name else f' of the session "{hit.session}"'
        reason += f'. The nearest is message {hit.position}{where}: "{one_line(hit.text)}"'
    return Fate("not stored", reason)
