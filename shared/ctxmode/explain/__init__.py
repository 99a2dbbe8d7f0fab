"""Explaining what became of a text: stored, anchored, summarised, recalled, sent or cut.

All of it is read from the store, the prompt's settings included, so it can be asked from any
process and under any policy.
"""

from ctxmode.assembly.rendering import one_line
from ctxmode.errors import InputError
from ctxmode.explain.explanation import Explanation, Fate, Finding
from ctxmode.explain.inquiry import Inquiry
from ctxmode.explain.past import PastPrompt
from ctxmode.explain.phrase import Phrase
from ctxmode.explain.places import places_of
from ctxmode.explain.reading import past
from ctxmode.policy import Policy
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.recalling import checked_query, search
from ctxmode.runtime.view import ReadView

__all__ = ["Explanation", "Finding", "PastPrompt", "past_prompt", "why"]

_SECTIONS = {
    "system": "the system prompt",
    "rules": "the standing rules and facts",
    "history": "the recent turns",
    "facts": "the current facts",
    "excerpts": "the recalled excerpts",
}


def past_prompt(context: SessionContext, number: int | None = None) -> PastPrompt:
    with context.read_view() as view:
        return _kept(view, view.head.state.prompts if number is None else number)


def _kept(view: ReadView, number: int) -> PastPrompt:
    if not (built := view.head.state.prompts):
        raise InputError(f"The session {view.head.name!r} has built no prompt yet.")
    if not isinstance(number, int) or isinstance(number, bool) or not 1 <= number <= built:
        raise InputError(f"The session's prompts are numbered 1 to {built}; got {number!r:.40}.")
    if (prompt := past(view.db, view.head, number)) is None:
        raise InputError(f"Prompt {number} is not kept. reports_kept sets how many are.")
    return prompt


def why(context: SessionContext, text: str, number: int | None = None) -> Explanation:
    if not Phrase(checked_query(text)).words:
        raise InputError("why needs a text with a word in it, such as a few words of a message.")
    with context.read_view() as view:
        prompt = past(view.db, view.head) if number is None else _kept(view, number)
        for phrase in (Phrase(text), Phrase(text, unfinished=True)):
            places, sections = places_of(view, phrase), _sections(phrase, prompt)
            if places or sections:
                break
        inquiry = Inquiry(view, places, prompt)
        findings = list(inquiry.findings())
        # "What is my deadline?" has the word, and does not tell the model the deadline.
        telling = [section for section in sections if section != "question"]
        fate = None if telling else inquiry.fate()
        if sections and (fate is None or fate.verdict == "no prompt"):
            names = (_SECTIONS.get(name, f"the {name}") for name in telling or sections)
            fate = Fate("sent", f"{'' if telling else 'only '}in {' and '.join(names)}")
        elif places and fate is None:
            fate = Fate("sent", "only in the question, which the framework adds itself")
        alone = len(view.family) == 1
    fate = fate or _not_stored(context, text, alone)
    known = prompt and fate.setting in Policy.model_fields
    value = getattr(prompt.policy, fate.setting) if prompt and known else None
    return Explanation(text, *fate, value, prompt.number if prompt else None, sections, findings)


def _sections(phrase: Phrase, prompt: PastPrompt | None) -> list[str]:
    pieces = (piece for message in prompt._pieces for piece in message) if prompt else ()
    return list(dict.fromkeys(piece.section for piece in pieces if phrase.is_in(piece.text)))


def _not_stored(context: SessionContext, text: str, alone: bool) -> Fate:
    whose = "this session" if alone else "this user's sessions"
    reason = f"no message, fact or summary of {whose} has these words in this order"
    for hit in search(context, text, 1):
        where = "" if hit.session == context.id else f' of the session "{hit.session}"'
        reason += f'. The nearest is message {hit.position}{where}: "{one_line(hit.text)}"'
    return Fate("not stored", reason)
