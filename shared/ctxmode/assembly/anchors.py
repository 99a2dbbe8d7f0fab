"""Which facts a prompt shows, and how.

Standing facts from before the window go in the head, which they leave alone until a compaction.
Whatever else bears on the question, and is not in the history already, goes in the last turn.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note
from ctxmode.assembly.sections import Section, joined, label_cost, line_cost, quoted, section
from ctxmode.facts import FactBook, Occasion
from ctxmode.records import Fact, Hit
from ctxmode.text.sentences import sentences

_NAMED_IN_REPORT = 20
_PIN_SHARE = 0.7
_LEAST_FOR_RULES = 120
_LEAST_WEIGHED = 300
_SMALLEST_LINE = 4
_SOFTER_LABELS = {("rules", "preference"): "preferences", ("facts", "entity"): "mentions"}
"""Some preferences are only remarks, and any sentence can mention a name: neither is a rule."""


@dataclass(frozen=True)
class Anchors:
    section: Section
    facts: Sequence[Fact] = ()
    left_out: Sequence[Fact] = ()

    @cached_property
    def statements(self) -> frozenset[str]:
        return frozenset(map(statement, self.facts))

    @cached_property
    def _places(self) -> set[tuple[str, int | None]]:
        return {(fact.session, fact.position) for fact in self.facts}

    @cached_property
    def _left_out_by_id(self) -> dict[int, Fact]:
        return {id(fact): fact for fact in self.left_out}

    def left_out_with(self, other: "Anchors") -> list[Fact]:
        """The facts that either left out, and neither shows."""
        missing = self._left_out_by_id | other._left_out_by_id
        for fact in (*self.facts, *other.facts):
            missing.pop(id(fact), None)
        return list(missing.values())

    def say(self, hit: Hit) -> bool:
        """Whether these facts hold every sentence of a passage."""
        if hit.text in self.statements:
            return True
        quoted_from = (hit.session, hit.position) in self._places
        return quoted_from and self.statements.issuperset(sentences(hit.text))


class FactSelector:
    """The facts that one prompt can draw on. `window` holds the positions of its history."""

    def __init__(
        self,
        book: FactBook,
        occasion: Occasion,
        builder: PartBuilder,
        window: Collection[int],
        room: int,
    ) -> None:
        self.book = book
        self.occasion = occasion
        self.builder = builder
        self.window = window
        self.room = room
        self.share = int(builder.policy.facts_share * room)
        key = ("standing", book.version, book.next_expiry(occasion), min(window, default=0), room)
        self._old, self._recent = builder.remember(key, self._standing)

    def stated_in(self, fact: Fact, positions: Collection[int]) -> bool:
        return fact.position in positions and fact.session == self.occasion.session

    def _standing(self) -> tuple[list[Fact], list[Fact]]:
        """Those from before the window, and those in it."""
        old: list[Fact] = []
        recent: list[Fact] = []
        # More than could fit, so that the report says when some are left out.
        for fact in self.book.standing(
            self.occasion, max(_LEAST_WEIGHED, self.room // _SMALLEST_LINE)
        ):
            (recent if self.stated_in(fact, self.window) else old).append(fact)
        return old, recent

    @cached_property
    def _values(self) -> list[Fact]:
        count = self.builder.policy.entities
        values = self.book.latest_values(self.occasion, 5 * count)
        return [fact for fact in values if not self.stated_in(fact, self.window)][:count]

    def _for_head(self, most: int) -> Anchors:
        firm = [fact for fact in self._old if fact.kind != "preference"]
        soft = [fact for fact in self._old if fact.kind == "preference"]
        half = (len(self._values) + 1) // 2
        return self._pack("rules", [*firm, *self._values[:half], *soft, *self._values[half:]], most)

    @cached_property
    def _usual(self) -> Anchors:
        key = ("head", self.room, id(self._old), *map(id, self._values))
        # What is remembered holds the list named in its key, so that its id stays its own.
        return self.builder.remember(key, lambda: (self._old, self._for_head(self.room)))[1]

    def head(self, most: int) -> Anchors:
        """Pins and rules, which may outgrow the share, and then values and preferences."""
        return self._usual if self._usual.section.tokens <= most else self._for_head(most)

    def fresh(self, candidates: Iterable[Fact], visible: Collection[int], most: int) -> Anchors:
        unseen = (fact for fact in candidates if not self.stated_in(fact, visible))
        return self._pack("facts", unseen, most)

    def for_question(self, question: str, head: Anchors) -> list[Fact]:
        """What the head does not show: the window's rules, the task's state, and the relevant."""
        count = self.builder.policy.entities
        found = [*self._recent, *self.book.state(self.occasion)]
        taken = head.statements.union(map(statement, found))
        for kinds in (("pin", "rule", "preference"), ("value", "entity")):
            relevant = self.book.relevant(question, self.occasion, 2 * count, kinds)
            found += [fact for fact in relevant if statement(fact) not in taken][:count]
        return found

    def _pack(self, name: str, facts: Iterable[Fact], most: int) -> Anchors:
        caps = {"pin": int(_PIN_SHARE * self.room), "rule": max(2 * self.share, _LEAST_FOR_RULES)}
        used = 0
        groups: dict[str, dict[str, Fact]] = {"mentions": {}, name: {}, "preferences": {}}
        shown, left_out = [], []
        for fact in facts:
            label = _SOFTER_LABELS.get((name, fact.kind), name)
            line, lines = self._line(fact), groups[label]
            cost = 0 if line in lines else line_cost(line, self.builder)
            cost += 0 if lines else label_cost(label, self.builder)
            if not cost or used + cost <= min(most, caps.get(fact.kind, self.share)):
                lines.setdefault(line, fact)
                shown.append(fact)
                used += cost
            else:
                left_out.append(fact)
        text = joined(
            section(label, _in_order(lines), self.builder) for label, lines in groups.items()
        )
        return Anchors(Section(name, text, used), shown, left_out)

    def _line(self, fact: Fact) -> str:
        dated = f"({fact.time[:10]}) " if self.book.rivals(fact) else ""
        return f"- {dated}{quoted(statement(fact))}"


def statement(fact: Fact) -> str:
    if fact.kind in ("rule", "preference"):
        return fact.value
    if fact.kind == "entity" or (fact.kind == "value" and _names_its_key(fact)):
        return fact.quote
    return f"{fact.key}: {fact.value}"


def _names_its_key(fact: Fact) -> bool:
    quote = fact.quote.casefold()
    return all(word in quote for word in fact.key.split())


def _in_order(lines: dict[str, Fact]) -> list[str]:
    # Rules come newest first, which is all that tells apart those of one message.
    rules = [line for line in lines if lines[line].kind != "state"][::-1]
    state = [line for line in lines if lines[line].kind == "state"]
    return sorted([*rules, *state], key=lambda line: when(lines[line]))


def when(fact: Fact) -> tuple[bool, str, int]:
    return fact.kind != "pin", fact.time, fact.position or 0


def notes_on(left_out: Sequence[Fact], builder: PartBuilder) -> list[Note]:
    named = left_out[:_NAMED_IN_REPORT]

    def make() -> tuple[object, list[Note]]:
        return named, [_outgrown(f"{fact.kind}: {statement(fact)[:200]}") for fact in named]

    # What is remembered holds the facts named in its key, so that their ids stay theirs.
    _, notes = builder.remember(("left out", *map(id, named)), make)
    more = len(left_out) - len(named)
    return [*notes, *([_outgrown(f"at least {more} more facts")] if more else [])]


def _outgrown(subject: str) -> Note:
    reason = "the facts outgrow their share, and others come first"
    return Note("left out", subject, reason, setting="facts_share")
