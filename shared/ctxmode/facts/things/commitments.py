"""What the assistant confirmed, promised or took back."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from ctxmode.facts.things.options import brief
from ctxmode.facts.things.traits import flags, marks
from ctxmode.facts.things.wording import Sentence, Setting, Wording, topic, without
from ctxmode.messages import fingerprint
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash

_SENTENCE_CHARS = 260
_SHORT_REPLY = 3
"""In sentences. In a longer one, "the law has been approved" is an explanation."""
_ABOUT_CHARS = 50
_LISTED = re.compile(r"[-*•] |\d\d?[.)、]")
_NAME = re.compile(r" [A-Z][a-z]")
PROMISED, CONFIRMED, VAGUE = 4, 3, 1


def commitments(
    blank: Fact, said: Sequence[Sentence], setting: Setting, wording: Wording
) -> Iterator[Fact]:
    """The commitments among a reply's sentences, each a copy of `blank`."""
    short = len(said) <= _SHORT_REPLY
    for index, sentence in enumerate(said):
        own = sentence.own
        if len(own) > _SENTENCE_CHARS or not wording.hints("commitments", own):
            continue
        ours = short or any(map(str.isdigit, own)) or wording.finds("commitments.concerns_us", own)
        if not ours or not (stage := _stage(own, wording)):
            continue
        if own.endswith((":", "：")):
            sentence = _with_list(sentence, said[index + 1 :])
        found = identifiers(sentence.text)
        codes = {squash(item.value) for item in found if item.kind == "id"}
        if not (short or codes or wording.finds("commitments.concerns_us", own)):
            continue
        quote = sentence.text.strip("*- ")
        rejections = wording.rejections(quote)
        value = quote if stage == "withdrawal" else without(quote, rejections)
        specific = found or wording.finds("values.day", own) or any(map(str.isdigit, own))
        named = codes or len(_NAME.findall(quote)) > 2
        about = "" if named else _about(topic(quote), setting, wording)
        deeds = wording["commitments.deeds"].split(value) if stage == "promise" else []
        yield replace(
            blank,
            key=f"commitment:{fingerprint(quote + about)[:8]}",
            value=value,
            kind="commitment",
            quote=quote,
            span=(sentence.start, sentence.start + len(own)),
            strength=_strength(stage, bool(specific)) + bool(codes and stage == "done"),
            about=about,
            traits=(
                stage,
                *marks("topic", topic(value)),
                *marks("subject", topic(about)),
                *marks("code", codes),
                *marks("deed", {_deed(deed, wording) for deed in deeds} - {""}),
                *flags(
                    status=stage == "done" and wording.finds("commitments.status", own),
                    dated=wording.finds("values.day", own) or "date" in (i.kind for i in found),
                    undoes=wording.finds("commitments.undoes", own),
                    change=wording.finds("commitments.amends", own),
                ),
            ),
        )


def _with_list(sentence: Sentence, following: Sequence[Sentence]) -> Sentence:
    """ "These have been cancelled:" says nothing without what follows it."""
    text = sentence.text
    for item in takewhile(lambda item: _LISTED.match(item.text), following):
        if len(text) + len(item.text) < _SENTENCE_CHARS:
            text += f"\n{item.text}"
    return sentence._replace(text=text)


def _stage(sentence: str, wording: Wording) -> str:
    if wording.finds("commitments.withdrawn", sentence):
        stage = "withdrawal"
    elif any(wording.finds(f"commitments.{name}", sentence) for name in ("promise", "undertaking")):
        stage = "promise"
    elif wording.finds("commitments.done", sentence):
        stage = "done"
    else:
        return ""
    unsure = sentence.endswith(("?", "？")) or wording.finds("sentence.supposed", sentence)
    return "" if unsure else stage


def _strength(stage: str, specific: bool) -> int:
    if stage == "done":
        return CONFIRMED if specific else VAGUE
    return PROMISED if specific or stage == "withdrawal" else CONFIRMED


def _deed(words: str, wording: Wording) -> str:
    """What is to be done, whenever that is."""
    for item in identifiers(words):
        words = words.replace(item.value, " ")
    return " ".join(sorted(topic(wording["values.day"].sub(" ", words))))


def _about(told: set[str], setting: Setting, wording: Wording) -> str:
    """The user's words for the matter, where the reply does not name it."""
    for said in setting.said[:2]:
        if wording["decisions.agreement"].match(said):
            continue
        for sentence in sentences(said[:400]):
            for start, end in wording.clauses(sentence):
                words = sentence[start:end]
                # A number may be corrected later, and would live on here.
                if len(terms := topic(words)) >= 2 and not any(map(str.isdigit, words)):
                    return "" if 2 * len(terms & told) >= len(terms) else brief(words, _ABOUT_CHARS)
    return ""
