"""Which facts a prompt shows, and how.

Standing facts from before the window go in the head, which they leave alone until a compaction.
Whatever else bears on the question, and is not in the history already, goes in the last turn.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ctxmode.assembly.decisions import WeighedFact
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.report import Note
from ctxmode.assembly.sections import Section, joined, label_cost, line_cost, quoted, section
from ctxmode.facts import FactBook, Occasion, asks_about_user, statement
from ctxmode.records import Fact
from ctxmode.text.dates import with_days

__all__ = ["Anchors", "FactSelector", "notes_on", "statement", "weighed", "when"]

_NAMED_IN_REPORT = 20
_PIN_SHARE = 0.7
_PROFILE_SHARE = 0.8
_LEAST_FOR_RULES = 120
_LEAST_WEIGHED = 300
_SMALLEST_LINE = 4
_FROM_ELSEWHERE = 6
"""How many preferences from other conversations are sent whatever the question."""
_TASTES = 4
"""How many more are sent, with the attributes, when they bear on it."""
_LIMIT = 5
"""From this strength up, a preference is something to be heeded whatever the question."""
_AGREED = ("decision", "commitment")
_ORDER = ("mentions", "profile", "shared", "rules", "facts", "agreed", "preferences")


@dataclass(frozen=True)
class Anchors:
    section: Section
    facts: Sequence[Fact] = ()
    left_out: Sequence[Fact] = ()
    elsewhere: Sequence[Fact] = ()
    """Preferences from other conversations, which wait for a question that they bear on."""

    @cached_property
    def statements(self) -> frozenset[str]:
        return frozenset(map(statement, self.facts))

    @cached_property
    def sent(self) -> list[WeighedFact]:
        return [WeighedFact(fact, "sent") for fact in self.facts]

    @cached_property
    def without_room(self) -> list[tuple[str, WeighedFact]]:
        """Each with its statement."""
        return [(statement(fact), WeighedFact(fact, "no room")) for fact in self.left_out]

    @cached_property
    def waiting(self) -> list[tuple[str, WeighedFact]]:
        return [(statement(fact), WeighedFact(fact, "too weak")) for fact in self.elsewhere]

    def left_out_with(self, other: "Anchors") -> list[Fact]:
        """The facts that either left out, and whose words neither shows."""
        missing = dict([*self.without_room, *other.without_room])
        shown = self.statements | other.statements if missing else ()
        return [one.fact for words, one in missing.items() if words not in shown]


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
        expiry, start = book.next_expiry(occasion), min(window, default=0)
        self._key = (book.version, occasion.session, occasion.task, expiry, start, room)
        standing = builder.remember(("standing", self._key), self._standing)
        self._old, self._recent, self._elsewhere = standing
        self._profile: Collection[Fact] = ()

    def stated_in(self, fact: Fact, positions: Collection[int]) -> bool:
        return fact.position in positions and fact.session == self.occasion.session

    def _standing(self) -> tuple[list[Fact], list[Fact], list[Fact]]:
        """Those from before the window, those in it, and other conversations' that must wait."""
        old: list[Fact] = []
        recent: list[Fact] = []
        visiting: list[Fact] = []
        # More than could fit, so that the report says when some are left out.
        most = max(_LEAST_WEIGHED, self.room // _SMALLEST_LINE)
        for fact in self.book.standing(self.occasion, most):
            if _is_soft(fact) and fact.session != self.occasion.session:
                visiting.append(fact)
                if len(visiting) > _FROM_ELSEWHERE:
                    continue
            (recent if self.stated_in(fact, self.window) else old).append(fact)
        return old, recent, visiting[_FROM_ELSEWHERE:]

    @cached_property
    def _values(self) -> tuple[Fact, ...]:
        return self.builder.remember(("values", self._key, len(self.book)), self._latest_values)

    def _latest_values(self) -> tuple[Fact, ...]:
        count = self.builder.policy.entities
        latest = self.book.latest(self.occasion, ("value", *_AGREED), 8 * count)
        unseen = (fact for fact in latest if not self.stated_in(fact, self.window))
        return tuple(sorted(unseen, key=lambda fact: -fact.strength)[: 3 * count])

    def _for_head(self, most: int) -> Anchors:
        firm = [fact for fact in self._old if not _is_soft(fact)]
        soft = [fact for fact in self._old if _is_soft(fact)]
        return self._head_of([*firm, *soft[:_TASTES], *self._values, *soft[_TASTES:]], most)

    def _head_of(self, facts: Iterable[Fact], most: int) -> Anchors:
        packed = self._pack("rules", facts, most)
        return Anchors(packed.section, packed.facts, packed.left_out, self._elsewhere)

    @cached_property
    def _usual(self) -> Anchors:
        key = ("head", self._key, self._values)
        return self.builder.remember(key, lambda: self._for_head(self.room))

    def head(self, most: int) -> Anchors:
        """Pins and rules, which may outgrow the share, and then values and preferences."""
        return self._usual if self._usual.section.tokens <= most else self._for_head(most)

    def firm(self, most: int) -> Anchors:
        """The head without its values and passing remarks, whose room a question may need."""
        held = (fact for fact in self._old if not _is_soft(fact) or fact.strength >= _LIMIT)
        return self.builder.remember(("firm", self._key, most), lambda: self._head_of(held, most))

    def fresh(self, candidates: Iterable[Fact], visible: Collection[int], most: int) -> Anchors:
        unseen = (fact for fact in candidates if not self.stated_in(fact, visible))
        return self._pack("facts", unseen, most)

    def for_question(self, question: str, head: Anchors) -> list[Fact]:
        """What the head does not show: the window's rules, the task's state, and the relevant."""
        count = self.builder.policy.entities
        found = [*self._recent, *self.book.state(self.occasion)]
        if asks_about_user(question):
            self._profile = dict.fromkeys(self.book.profile(self.occasion))
            # The surest first, in case they do not all fit.
            ranked = sorted(self._profile, key=lambda fact: -_certainty(fact))
            return found + [fact for fact in ranked if statement(fact) not in head.statements]
        taken = set(head.statements.union(map(statement, found)))
        for kinds, most in (
            (("pin", "rule", "secret"), count),
            (("preference", "attribute"), min(count, _TASTES)),
            (("value", "entity", *_AGREED), count),
        ):
            relevant = self.book.relevant(question, self.occasion, 2 * count, kinds)
            found += [fact for fact in relevant if statement(fact) not in taken][:most]
            taken.update(map(statement, found))
        return found

    def _cap(self, fact: Fact, by_rules: int) -> int:
        """How full a section may be with this fact in it. `by_rules` is what rules have taken."""
        policy = self.builder.policy
        if fact.kind == "pin" or fact.origin == "person":
            return int(_PIN_SHARE * self.room)
        if self._profile and fact in self._profile:
            return int(_PROFILE_SHARE * self.room)
        if fact.kind == "rule":
            return max(2 * self.share, _LEAST_FOR_RULES)
        if fact.kind in ("value", *_AGREED) and policy.summarises:
            # They stand in for part of the summaries.
            return max(self.share, by_rules) + int(policy.summary_share * self.room)
        if fact.kind == "preference":
            return max(self.share, by_rules + self.share // 3)
        return self.share

    def _label(self, name: str, fact: Fact) -> str:
        """A preference may be a remark, and any sentence can mention a name: neither is a rule."""
        if fact.shared is not None:
            return "shared"
        if name == "facts" and (
            fact.kind == "attribute" or (self._profile and fact in self._profile)
        ):
            return "profile"
        if fact.kind in _AGREED:
            return "agreed"
        return "preferences" if _is_soft(fact) else "mentions" if fact.kind == "entity" else name

    def _pack(self, name: str, facts: Iterable[Fact], most: int) -> Anchors:
        used = by_rules = 0
        groups: dict[str, dict[str, Fact]] = {label: {} for label in _ORDER}
        shown, left_out = list[Fact](), list[Fact]()
        placed, quotes = dict[str, str](), set[str]()
        for fact in facts:
            cap = min(most, self._cap(fact, by_rules))
            # Each word takes a token at least, which spares writing out most of a long tail.
            if left_out and used + fact.value.count(" ") > cap and fact.quote not in quotes:
                left_out.append(fact)
                continue
            # Two facts of one sentence stand once, where the first of them does.
            label = placed.get(line := self._line(fact)) or self._label(name, fact)
            lines = groups[label]
            cost = 0 if line in lines else line_cost(line, self.builder)
            cost += 0 if lines else label_cost(label, self.builder)
            if not cost or used + cost <= cap:
                lines.setdefault(line, fact)
                placed[line] = label
                quotes.add(fact.quote)
                shown.append(fact)
                used += cost
                by_rules += cost * (fact.kind in ("pin", "rule"))
            else:
                left_out.append(fact)
        text = joined(
            section(label, _in_order(lines, newest_first=label == "profile"), self.builder)
            for label, lines in groups.items()
            if lines
        )
        return Anchors(Section(name, text, used), shown, left_out)

    def _line(self, fact: Fact) -> str:
        key = ("fact", fact, self.book.veils, fact.kind == "pin" and bool(self.book.rivals(fact)))
        return self.builder.remember(key, lambda: self._written(fact))

    def _written(self, fact: Fact) -> str:
        words = statement(fact)
        if fact.kind == "state" or (fact.kind == "pin" and not self.book.rivals(fact)):
            return f"- {quoted(words)}"
        if fact.kind not in ("secret", "pin") and fact.origin != "person":
            words = self.book.veil_fact(words)
        # "Start with the weather for today" means each day, and not the one it was said on.
        if fact.kind not in ("rule", "preference") or fact.expires:
            words = with_days(words, fact.time)
        day = f"({fact.time[:10]}) " if fact.time else ""
        return f"- {day}{quoted(f'{fact.speaker}: {words}' if fact.speaker else words)}"


def _is_soft(fact: Fact) -> bool:
    return fact.kind in ("preference", "attribute") and fact.origin != "person"


def _certainty(fact: Fact) -> int:
    return 9 if fact.kind == "value" else fact.strength + 2 * (fact.kind == "preference")


def _in_order(lines: dict[str, Fact], newest_first: bool) -> list[str]:
    # Rules come newest first, which is all that tells apart those that were received together.
    rules = [line for line in lines if lines[line].kind != "state"][::-1]
    state = [line for line in lines if lines[line].kind == "state"]
    return sorted([*rules, *state], key=lambda line: when(lines[line]), reverse=newest_first)


def when(fact: Fact) -> tuple[bool, str, int, int]:
    return fact.kind != "pin", fact.time, fact.position or 0, fact.span[0]


def weighed(head: Anchors, fresh: Anchors) -> list[WeighedFact]:
    """Every fact that was sent, and then those that were not."""
    shown = head.statements | fresh.statements
    fates = [*head.sent, *fresh.sent]
    for words, one in (*head.without_room, *fresh.without_room, *head.waiting):
        if words not in shown:
            fates.append(one)
        elif one.fact not in fresh.facts:
            fates.append(WeighedFact(one.fact, "repeated"))
    return fates


def notes_on(left_out: Sequence[Fact], builder: PartBuilder) -> list[Note]:
    named = tuple(left_out[:_NAMED_IN_REPORT])
    notes = builder.remember(
        ("left out", named),
        lambda: [_outgrown(f"{fact.kind}: {_subject(fact)[:200]}") for fact in named],
    )
    more = len(left_out) - len(named)
    return [*notes, *([_outgrown(f"at least {more} more facts")] if more else [])]


def _subject(fact: Fact) -> str:
    return fact.about if fact.kind == "secret" else statement(fact)


def _outgrown(subject: str) -> Note:
    reason = "the facts outgrow their share, and others come first"
    return Note("left out", subject, reason, setting="facts_share")
