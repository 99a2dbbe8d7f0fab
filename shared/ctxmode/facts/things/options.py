"""What a reply put to the user: options to choose from, or one proposal to agree to."""

import re
from itertools import pairwise

from ctxmode.facts.things.wording import Wording, topic
from ctxmode.text.ends import cut_points
from ctxmode.text.sentences import sentences

_OPTION_CHARS = 110
_PROPOSAL_CHARS = 240
_SHORT_REPLY = 500
_NUMBERED = re.compile(r"^(?:#+ |\*\*)?(?:\d[.)、]|[A-E][.)、:：]) ?(.+)", re.MULTILINE)
_BULLETED = re.compile(r"^[-*•] (.+)", re.MULTILINE)
_DIGIT = re.compile(r"\d")
_MARKUP = re.compile(r"\*\*|`|^ *[-*•] ", re.MULTILINE)


def brief(text: str, size: int) -> str:
    """On one line, without markup, and cut between words if it is long."""
    line = " ".join(_MARKUP.sub("", text).split())
    stop, _ = cut_points(line, size, 1.0)
    return line[:stop].strip(" ,;:，；：、。.") + ("…" if stop < len(line) else "")


def options_in(reply: str, wording: Wording) -> list[str]:
    """In the order in which they were offered."""
    found: list[str] = _NUMBERED.findall(reply)
    if len(found) < 2:
        cuts = [match.span() for match in wording["decisions.option"].finditer(reply)]
        found = [reply[a:b] for (_, a), (b, _) in pairwise([*cuts, (len(reply), 0)])]
    if len(found) < 2:
        found = _BULLETED.findall(reply)
    if len(found) < 2:
        found = _alternatives(reply, wording)
    firsts = (next(iter(sentences(option.lstrip("*:： \n"))), "") for option in found)
    last_word = wording["decisions.alternative"]
    return [brief(last_word.sub(_unless_last, f"{first} "), _OPTION_CHARS) for first in firsts]


def _unless_last(match: re.Match[str]) -> str:
    return match[0] if match.string[match.end() :].strip() else ""


def _alternatives(reply: str, wording: Wording) -> list[str]:
    for sentence in reversed(sentences(reply)):
        first, *others = wording["decisions.alternative"].split(sentence.rstrip("?？"))
        if not others and (last := wording["decisions.last_of_list"].search(sentence)):
            first, others = sentence[: last.end(1)], [sentence[last.end() :]]
        if others:
            listed = wording["decisions.list_lead"].sub("", first, count=1) or first
            return [*wording["decisions.list_comma"].split(listed), *others]
    return []


def proposal_in(reply: str, wording: Wording) -> str:
    """What a plain yes agrees to."""
    said = sentences(reply)
    # In a long reply, only a suggestion that it closes on is waiting for an answer.
    first = 0 if len(reply) <= _SHORT_REPLY else max(0, len(said) - 2)
    offers = [
        index
        for index in range(first, len(said))
        if wording.finds("decisions.proposal", said[index])
        and not wording.finds("decisions.empty_offer", said[index])
    ]
    if not offers:
        return ""
    index = max(offers, key=lambda index: len(topic(said[index])))
    if said[index].endswith((":", "：")):
        return brief(" ".join(said[index:]), _PROPOSAL_CHARS)
    if len(topic(said[index])) >= 3 or any(map(str.isdigit, said[index])):
        return brief(said[index], _PROPOSAL_CHARS)
    # "Shall I go ahead?" is about what stands before it.
    before = [sentence for sentence in said[:index] if not sentence.endswith((":", "："))]
    if len(reply) <= _SHORT_REPLY:
        before = [sentence for sentence in before if topic(sentence)]
        return brief(" ".join([*before[-2:], said[index]]), _PROPOSAL_CHARS)
    return brief(" ".join(filter(_DIGIT.search, before)), _PROPOSAL_CHARS)
