"""Choosing the recalled passages that fit: best first, and each sentence once in the prompt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ctxmode.assembly.decisions import Fate, WeighedPassage
from ctxmode.assembly.excerpt_lines import GAP, header, line, printed
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.rendering import counted
from ctxmode.assembly.report import Note
from ctxmode.assembly.sections import Section, label_cost, line_cost
from ctxmode.assembly.shown import Shown
from ctxmode.recall import Excerpt, VeiledHit
from ctxmode.recall.weighing import REACH
from ctxmode.records import Hit

_LONG_REPLY, _DOCUMENT = 40, 200
_SMALLEST_LINE = 12


Place = tuple[str, int]


@dataclass(frozen=True)
class Excerpts:
    section: Section
    hits: Sequence[Hit] = ()
    unsent: Sequence[WeighedPassage] = ()
    matched: Mapping[Place, Hit] = field(default_factory=dict)
    """The messages that were found for themselves, sent or not."""

    @property
    def weighed(self) -> list[WeighedPassage]:
        return [*map(_sent, self.hits), *self.unsent]

    @property
    def notes(self) -> list[Note]:
        count = sum(passage.fate == "no room" for passage in self.unsent)
        reason = "they rank below those that fill the room for recall"
        subject = counted(count, "recalled passage")
        return [Note("left out", subject, reason, setting="recall_share")] if count else []

    def less(self, shown: Shown, builder: PartBuilder) -> "Excerpts":
        """Without what the prompt has come to hold, and the turns that only led up to that."""
        rests = [shown.rest_of(hit) for hit in self.hits]
        pairs = zip(self.hits, rests, strict=True)
        unsent = [*(_unsent(hit, "repeated") for hit, rest in pairs if not rest), *self.unsent]
        hits = [part for rest in rests for part in rest]
        if strays := self._strays(hits, unsent):
            unsent += [_unsent(hit, "too weak") for hit in hits if _place(hit) in strays]
            hits = [hit for hit in hits if _place(hit) not in strays]
        if hits == self.hits:
            return self
        shorter = printed(hits, shown.session, builder)
        fits = shorter.tokens <= self.section.tokens
        return Excerpts(shorter, hits, unsent, self.matched) if fits else self

    def _strays(self, hits: Sequence[Hit], unsent: Sequence[WeighedPassage]) -> set[Place]:
        """The neighbours of matches that stand elsewhere. The answer to a question is no stray."""
        sent = self.matched.keys() & map(_place, hits)
        gone = self.matched.keys() & {one[:2] for one in unsent if one.fate == "repeated"}
        if not (gone := gone - sent):
            return set()
        asking = (place for place in gone if self.matched[place].text.endswith(("?", "？")))
        return _around(gone) - _around(sent) - {(name, at + 1) for name, at in asking}


def _place(hit: Hit) -> Place:
    return hit.session, hit.position


def _around(places: Iterable[Place]) -> set[Place]:
    return {(name, at + step) for name, at in places for step in range(-REACH, REACH + 1)}


NO_EXCERPTS = Excerpts(Section("excerpts"))


def _sent(hit: Hit) -> WeighedPassage:
    sent = WeighedPassage.of(hit, "sent")
    return sent._replace(text="") if isinstance(hit, VeiledHit) else sent


def _unsent(hit: Hit, fate: Fate) -> WeighedPassage:
    return WeighedPassage(hit.session, hit.position, fate, hit.score, hit.offset)


class _Page:
    """The passages chosen so far, by message, and what they cost."""

    def __init__(self, session: str, builder: PartBuilder) -> None:
        self.messages: dict[Place, list[Hit]] = {}
        self.tokens = label_cost("excerpts", builder)
        self._session, self._builder = session, builder
        self._costs: dict[Place, int] = {}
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
    fitted = _fitted(list(page.messages.values()), unsent, shown.session, builder, tokens)
    return replace(fitted, matched={_place(one.hit): one.hit for one in found if one.matched})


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
