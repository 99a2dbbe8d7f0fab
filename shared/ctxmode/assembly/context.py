"""Sharing out the room around the current turn.

Served in this order: rules, fresh facts, references and examples, the last few turns, then the rest
of the history, the summaries, and recall from what is still free. Only a clear question about the
past moves recall ahead of the history and the summaries, because that costs the provider's cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from ctxmode.assembly import excerpts
from ctxmode.assembly.anchors import Anchors, FactSelector, notes_on, statement
from ctxmode.assembly.excerpts import NO_EXCERPTS, Excerpts
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import Part
from ctxmode.assembly.references import examples_section, references_section
from ctxmode.assembly.report import Note, note_on_range
from ctxmode.assembly.rounds import squeezed_turn
from ctxmode.assembly.sections import Section
from ctxmode.assembly.summaries import Digest, digest_of, without
from ctxmode.assembly.turns import Turn
from ctxmode.messages import text_of
from ctxmode.records import Hit, Summary

_CLEAR_DEMAND = 0.3
_MOST_RECALL = 16_000
_LOOP_SLACK = 0.2


@dataclass(frozen=True)
class Context:
    rules: Anchors
    digest: Digest
    history: Sequence[Turn]
    facts: Anchors
    excerpts: Excerpts
    extras: Sequence[Section]
    notes: Sequence[Note]

    @property
    def head(self) -> list[Section]:
        return [self.rules.section, self.digest.section]

    @property
    def tail(self) -> list[Section]:
        return [self.excerpts.section, *self.extras, self.facts.section]

    @property
    def tokens(self) -> int:
        return _size(self.history) + sum(part.tokens for part in (*self.head, *self.tail))


def _size(turns: Sequence[Turn]) -> int:
    return sum(turn.tokens for turn in turns)


def _whole(parts: Sequence[Part]) -> set[int]:
    return {entry.position for part in parts if not part.notes for entry in part.entries}


def _visible(history: Sequence[Turn], question: Part) -> set[int]:
    return _whole([question, *(part for turn in history for part in turn.parts)])


def summaries_for(summaries: Sequence[Summary], selector: FactSelector, most: int) -> Digest:
    """The summaries within their share, less what the rules say and what is no longer true."""
    builder, book, rules = selector.builder, selector.book, selector.head(selector.room)

    def current() -> list[Summary]:
        session = selector.occasion.session
        outdated = (
            fact.quote
            for position in book.outdated_positions(session)
            for fact in book.outdated(session, position)
        )
        return without(summaries, [*outdated, *map(statement, rules.facts)])

    def make() -> tuple[object, list[Summary], Digest]:
        kept = current() if summaries else []
        share = int(builder.policy.summary_share * selector.room)
        return (summaries, rules), kept, digest_of(kept, builder, share)

    # What is remembered holds the objects named in its key, so that their ids stay theirs.
    _, kept, usual = builder.remember(("summaries", id(rules), *map(id, summaries)), make)
    return usual if usual.section.tokens <= most else digest_of(kept, builder, most)


class Planner:
    def __init__(
        self, request: Request, conversation: Conversation, selector: FactSelector, question: Part
    ) -> None:
        self._request = request
        self._conversation = conversation
        self._selector = selector
        self._builder = selector.builder
        self._policy = selector.builder.policy
        self._room = selector.room
        self._question = question
        self._asked = text_of(question.message)

    def plan(self, space: int) -> Context:
        selector, history = self._selector, self._conversation.history
        rules = selector.head(space)
        free = space - rules.section.tokens
        candidates = selector.for_question(self._asked, rules)
        # As much as the facts would take if none of the history that states them were sent.
        for_facts = selector.fresh(candidates, _whole([self._question]), free).section.tokens
        extras, notes = self._extras(free - for_facts)
        free -= sum(section.tokens for section in extras)

        facts = selector.fresh(candidates, _visible(history, self._question), for_facts)
        digest = summaries_for(self._conversation.summaries, selector, self._room)
        spare = free - facts.section.tokens - digest.section.tokens - _size(history)
        recalled, displaces = self._recall(free - for_facts, spare)
        if spare < 0 or displaces:
            left = free - for_facts - recalled.section.tokens
            history = self._history(left)
            facts = selector.fresh(candidates, _visible(history, self._question), for_facts)
            recalled = self._unrepeated(recalled, history, facts)
            left = free - facts.section.tokens - recalled.section.tokens - _size(history)
            digest = summaries_for(self._conversation.summaries, selector, left)
            notes += self._dropped(history, displaces)
        else:
            recalled = self._unrepeated(recalled, history, facts)

        notes += notes_on(rules.left_out_with(facts), self._builder)
        notes += [*digest.notes, *recalled.notes]
        return Context(rules, digest, history, facts, recalled, extras, notes)

    def _extras(self, free: int) -> tuple[list[Section], list[Note]]:
        request, builder = self._request, self._builder
        free -= min(_size(self._last_turns()), free // 3)
        examples, notes = examples_section(self._asked, request.examples, builder, free // 3)
        free -= examples.tokens
        unused = free - _size(self._conversation.history)
        share = max(int(self._policy.recall_share * self._room), free // 2)
        references, more = references_section(
            self._asked, request.references, builder, min(free, max(share, unused))
        )
        return [references, examples], [*notes, *more]

    def _last_turns(self) -> Sequence[Turn]:
        """The turns that recall leaves alone, since the question may be a follow-up to them."""
        history, share = self._conversation.history, self._policy.recent_share * self._room
        count = size = 0
        for turn in history[::-1][: self._policy.recent_turns]:
            size += turn.tokens
            if size > share * (1 / 3 if count else 1):
                break
            count += 1
        return history[len(history) - count :]

    def _history(self, tokens: int) -> Sequence[Turn]:
        kept: list[Turn] = []
        for turn in reversed(self._conversation.history):
            if turn.tokens > tokens:
                wanted = len(kept) < min(2, self._policy.recent_turns) and tokens > 60
                if wanted and (short := squeezed_turn(turn, self._builder, tokens * 3 // 4)):
                    kept.append(short)
                break
            kept.append(turn)
            tokens -= turn.tokens
        return kept[::-1]

    def _dropped(self, kept: Sequence[Turn], for_recall: bool) -> list[Note]:
        history = self._conversation.history
        gone = history[: len(history) - len(kept)]
        if not gone:
            return []
        reason = "the question is about the past, so recall has the room"
        if not for_recall:
            reason = "the current turn needs the room"
        return [note_on_range(gone[0].start, gone[-1].end, "left out", reason, "window")]

    def _recall(self, free: int, spare: int) -> tuple[Excerpts, bool]:
        """The excerpts, and whether they take more than is spare."""
        recall, history = self._conversation.recall, self._conversation.history
        if recall is None or free <= 0:
            return NO_EXCERPTS, False
        # A loop that may follow is left room, so that it need not disturb the excerpts.
        slack = int(_LOOP_SLACK * self._room) if self._request.tools else 0
        last_turns = self._last_turns()
        for_last = _size(last_turns) or (self._room // 10 if history else 0)
        free = min(free - for_last - slack, _MOST_RECALL)
        usual = min(int(self._policy.recall_share * self._room), _MOST_RECALL)
        found = recall(self._whole_from(history if spare >= 0 else last_turns), usual)
        wanted = int(found.demand * free)
        if found.demand <= _CLEAR_DEMAND:
            wanted = min(wanted, usual, spare - slack)
        if wanted <= 0:
            return NO_EXCERPTS, False
        shown = history if wanted <= spare else last_turns
        if wanted > usual or wanted > spare:
            found = recall(self._whole_from(shown), wanted)
        packed = self._packed(found.hits(), shown, wanted)
        return packed, packed.section.tokens > max(spare, 0)

    def _whole_from(self, turns: Sequence[Turn]) -> int:
        """The position from which these turns hold every message whole."""
        whole = takewhile(lambda turn: not any(part.notes for part in turn.parts), turns[::-1])
        return min((turn.start for turn in whole), default=self._conversation.current.start)

    def _packed(self, hits: Sequence[Hit], shown: Sequence[Turn], tokens: int) -> Excerpts:
        parts = [self._question, *(part for turn in shown for part in turn.parts)]
        visible, session = _whole(parts), self._selector.occasion.session
        held = {text_of(part.message) for part in parts}
        cut = "\n".join(text_of(part.message) for part in parts if part.notes)
        rules = self._selector.head(self._room)
        new = [
            hit
            for hit in hits
            if not (hit.session == session and hit.position in visible)
            and not (len(hit.text) > 20 and (hit.text in held or hit.text in cut))
            and not rules.say(hit)
        ]
        return excerpts.pack(new, session, self._builder, tokens)

    def _unrepeated(self, recalled: Excerpts, history: Sequence[Turn], facts: Anchors) -> Excerpts:
        """Less what the history and the facts hold, now that it is known which are sent."""
        if not recalled.hits:
            return recalled
        session, visible = self._selector.occasion.session, _visible(history, self._question)
        hits = [
            hit
            for hit in recalled.hits
            if not (hit.session == session and hit.position in visible) and not facts.say(hit)
        ]
        if len(hits) == len(recalled.hits):
            return recalled
        return Excerpts(excerpts.printed(hits, session, self._builder), hits, recalled.notes)
