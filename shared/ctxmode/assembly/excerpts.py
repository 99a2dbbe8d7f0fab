"""Choosing the recalled passages that fit: best first, and each sentence once in the prompt."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxmode.assembly.anchors import Anchors
from ctxmode.assembly.decisions import Fate, WeighedPassage
from ctxmode.assembly.excerpt_lines import GAP, header, line, printed
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.sections import Section, joined, label_cost, line_cost
from ctxmode.assembly.summaries import Digest
from ctxmode.recall import Excerpt, VeiledHit, sentences_kept
from ctxmode.records import Hit

_LONG_REPLY, _DOCUMENT = 40, 200
_SHORTEST_REPEAT = 6
_SENTENCE_END = re.compile(r"[.!。！\n]|$| [(|\[]")
_SMALLEST_LINE = 6


class Stated(NamedTuple):
    """The prompt's rules, facts and summaries."""

    text: str
    places: Collection[tuple[str, int | None]]
    """The messages that the facts come from."""
    summarised: int = 0
    """The position up to which the summaries go."""

    @classmethod
    def of(cls, *anchors: Anchors, digest: Digest | None = None) -> "Stated":
        sections = [part.section for part in (*anchors, *filter(None, [digest]))]
        places = {(fact.session, fact.position) for part in anchors for fact in part.facts}
        ends = [summary.end for summary in digest.summaries] if digest else []
        return cls(joined(sections), places, max(ends, default=0))


@dataclass(frozen=True)
class Shown:
    """What the rest of the prompt holds."""

    session: str
    positions: Collection[int]
    texts: Collection[str]
    """Of its messages."""
    cut: str
    """The text of those that are not whole."""
    stated: Stated

    def rest_of(self, hit: Hit) -> list[Hit]:
        own = hit.session == self.session
        if own and hit.position in self.positions:
            return []
        if len(hit.text) > 20 and (hit.text in self.texts or hit.text in self.cut):
            return []
        text, places, summarised = self.stated
        if (hit.session, hit.position) in places or (own and hit.position < summarised):
            return sentences_kept(hit, lambda sentence: not _stands_in(sentence, text))
        return [hit]


def _stands_in(sentence: str, text: str) -> bool:
    """There it may have lost its full stop, or gained the day that its last word meant."""
    words = sentence.rstrip(".!。！")
    if len(words) < _SHORTEST_REPEAT or (at := text.find(words)) < 0:
        return False
    return _SENTENCE_END.match(text, at + len(words)) is not None


@dataclass(frozen=True)
class Excerpts:
    section: Section
    hits: Sequence[Hit] = ()
    unsent: Sequence[WeighedPassage] = ()

    @property
    def weighed(self) -> list[WeighedPassage]:
        return [*map(_sent, self.hits), *self.unsent]

    def less(self, shown: Shown, builder: PartBuilder) -> "Excerpts":
        """Without what the prompt has come to hold since they were chosen."""
        if not self.hits:
            return self
        rests = [shown.rest_of(hit) for hit in self.hits]
        hits = [part for rest in rests for part in rest]
        if hits == self.hits:
            return self
        gone = [
            _unsent(hit, "repeated") for hit, rest in zip(self.hits, rests, strict=True) if not rest
        ]
        shorter = printed(hits, shown.session, builder)
        if shorter.tokens > self.section.tokens:
            return self
        return Excerpts(shorter, hits, [*gone, *self.unsent])


NO_EXCERPTS = Excerpts(Section("excerpts"))


def _sent(hit: Hit) -> WeighedPassage:
    sent = WeighedPassage.of(hit, "sent")
    return sent._replace(text="") if isinstance(hit, VeiledHit) else sent


def _unsent(hit: Hit, fate: Fate) -> WeighedPassage:
    return WeighedPassage(hit.session, hit.position, fate, hit.score, hit.offset)


class _Page:
    """The passages chosen so far, by message, and what they cost."""

    def __init__(self, session: str, builder: PartBuilder) -> None:
        self.messages: dict[tuple[str, int], list[Hit]] = {}
        self.tokens = label_cost("excerpts", builder)
        self._session, self._builder = session, builder
        self._costs: dict[tuple[str, int], int] = {}
        self._days: set[tuple[str, str]] = set()
        self._gap = line_cost(GAP, builder)

    def holds(self, hit: Hit) -> bool:
        return any(
            _within(hit, held) for held in self.messages.get((hit.session, hit.position), ())
        )

    def add(self, parts: Sequence[Hit], most: int) -> bool:
        """Take stretches of one message if they fit. They replace the shorter ones inside them."""
        name, position = key = parts[0].session, parts[0].position
        held = self.messages.get(key, [])
        kept = [hit for hit in held if not any(_within(hit, part) for part in parts)]
        passages = sorted(
            [*kept, *(part for part in parts if not any(_within(part, hit) for hit in kept))],
            key=lambda hit: hit.offset,
        )
        cost = line_cost(line(passages, self._builder), self._builder)
        more, day = cost - self._costs.get(key, 0), parts[0].time[:10]
        if (name, day) not in self._days:
            more += line_cost(header(day, name != self._session, self._builder), self._builder)
        elif not held:
            beside = ((name, position - 1) in self.messages) + (
                (name, position + 1) in self.messages
            )
            more += self._gap * (1 - beside)
        if self.tokens + more > most:
            return False
        self.tokens += more
        self.messages[key], self._costs[key] = passages, cost
        self._days.add((name, day))
        return True


def _within(hit: Hit, other: Hit) -> bool:
    ends = other.ends or hit.offset + len(hit.text) <= other.offset + len(other.text)
    return other.offset <= hit.offset and ends


def pack(found: Sequence[Excerpt], shown: Shown, builder: PartBuilder, tokens: int) -> Excerpts:
    """First the one sentence that matters from each place, where the question needs that."""
    page, unsent = _Page(shown.session, builder), []
    said: set[tuple[str, int | str]] = set()
    for excerpt in found:
        if excerpt.sentence and (parts := shown.rest_of(excerpt.sentence)):
            page.add(parts, tokens)
    for excerpt in found:
        hit = excerpt.hit
        if page.holds(hit):
            continue
        # A short reply means something else each time it is given, and a remark on each day.
        occasion = hit.position if len(hit.text) <= _LONG_REPLY else hit.time[:10]
        repeat = hit.text, occasion if len(hit.text) <= _DOCUMENT else ""
        if repeat in said or not (parts := shown.rest_of(hit)):
            unsent.append(_unsent(hit, "repeated"))
        elif tokens - page.tokens >= _SMALLEST_LINE and page.add(
            [*filter(None, [excerpt.heading]), *parts], tokens
        ):
            said.add(repeat)
        else:
            unsent.append(_unsent(hit, "no room"))
    return _fitted(list(page.messages.values()), unsent, shown.session, builder, tokens)


def _fitted(
    messages: list[list[Hit]],
    unsent: list[WeighedPassage],
    session: str,
    builder: PartBuilder,
    tokens: int,
) -> Excerpts:
    """A heading for a second sitting on one day is known only once the lines are in order."""
    while True:
        hits = [hit for passages in messages for hit in passages]
        made = printed(hits, session, builder)
        if (over := made.tokens - tokens) <= 0:
            return Excerpts(made, hits, unsent)
        while over > 0 and messages:
            over -= line_cost(line(last := messages.pop(), builder), builder)
            unsent.append(_unsent(last[0], "no room"))
