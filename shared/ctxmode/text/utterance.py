"""One analysis of a message's text, so that facts, summaries and recall cannot disagree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

from ctxmode.languages import detect
from ctxmode.memo import remembering
from ctxmode.records import Entry
from ctxmode.text.ends import cut_points
from ctxmode.text.reasoning import answer_span
from ctxmode.text.sentences import sentence_spans
from ctxmode.text.voices import Span, Voice, has_phrase, masked, passed_on, phrase

READ_CHARS = 16_000
"""How much of a long message is analysed, from its two ends."""
_MAKE_BELIEVE = ("pretence", "supposing")
_CACHED_BYTES = 1_500_000
"""For each role."""


@dataclass(frozen=True)
class Utterance:
    """A message's text, and whose words each part is. Every offset is into `text`."""

    text: str
    others: tuple[Span, ...]
    """What is not the speaker's own, in order. These spans may overlap."""

    @cached_property
    def own(self) -> str:
        """As long as `text`, with quotations as underscores and the rest of `others` blank."""
        return masked(self.text, self.others)

    @cached_property
    def sentences(self) -> tuple[Span, ...]:
        """The speaker's sentences: `own`, or `fiction` from "let's pretend" on."""
        own, found = self.own, []
        voice: Voice = "own"
        pretends = self.pretence is not None or has_phrase("supposing", own)
        for start, end in sentence_spans(own):
            if pretends and phrase("earnest").search(own, start, end):
                voice = "own"
            elif pretends and any(phrase(name).search(own[start:end]) for name in _MAKE_BELIEVE):
                voice = "fiction"
            found.append(Span(start, end, voice))
        return tuple(found)

    @cached_property
    def pretence(self) -> bool | None:
        """True if it leaves a role-play going, False if it ends one, and otherwise None."""
        if not (has_phrase("pretence", self.own) or has_phrase("earnest", self.own)):
            return None
        opened, closed = (
            max((match.end() for match in phrase(name).finditer(self.own)), default=0)
            for name in ("pretence", "earnest")
        )
        return opened > closed

    @cached_property
    def spoken(self) -> str:
        """What the speaker said, short quotations included, with a line break for all else."""
        parts, at = [], 0
        for start, end, voice in self.others:
            inline = voice == "quoted" and len(sentence_spans(self.text[start + 1 : end - 1])) < 2
            if end > at and not inline:
                parts.append(self.text[at:start])
                at = end
        return "\n".join([*parts, self.text[at:]])

    @cached_property
    def language(self) -> str:
        return detect(self.spoken.strip() or self.text[:READ_CHARS])


def utterance_of(entry: Entry) -> Utterance:
    """`"own_words"` on a message is False, or the start and end of the part that is its own."""
    text, own = entry.text, entry.message.get("own_words", True)
    if own is not False and not isinstance(own, list | tuple):
        return utterance(text, entry.role)
    first, last = own or (0, 0)
    inner = utterance(text[first:last], entry.role).others
    spans = [
        Span(0, first, "host"),
        *(Span(first + start, first + end, voice) for start, end, voice in inner),
        Span(last, len(text), "host"),
    ]
    return Utterance(text, tuple(span for span in spans if span.start < span.end))


def utterance(text: str, role: str = "user") -> Utterance:
    return _analyser(role)(text)


@cache
def _analyser(role: str) -> Callable[[str], Utterance]:
    return remembering(partial(_analysed, role), _CACHED_BYTES)


def _analysed(role: str, text: str) -> Utterance:
    first, last = answer_span(text) if role == "assistant" else (0, len(text))
    answer = text[first:last]
    stop, start = cut_points(answer, READ_CHARS)
    # An odd number of fences in the middle would turn the tail's code into speech.
    gap = "" if stop == start else "\n```\n" if answer.count("```", stop, start) % 2 else "\n"

    def placed(offset: int) -> int:
        return first + (offset if offset <= stop else start + max(0, offset - stop - len(gap)))

    found = passed_on(answer[:stop] + gap + answer[start:], by_user=role == "user")
    spans = [
        Span(0, first, "reasoning"),
        *(Span(placed(span.start), placed(span.end), span.voice) for span in found),
        Span(first + stop, first + start, "unread"),
        Span(last, len(text), "reasoning"),
    ]
    return Utterance(text, tuple(sorted(span for span in spans if span.start < span.end)))
