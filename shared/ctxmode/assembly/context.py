"""Sharing out the room around the current turn.

Served in this order: rules, fresh facts, what the question points back to, references and examples,
the last few turns, then the rest of the history, the summaries, and recall from what is still free.
Only a question about the past moves recall ahead of the history, the summaries and the head's
values and remarks, because that costs the provider's cache.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ctxmode.assembly.anchors import Anchors, FactSelector, notes_on, weighed
from ctxmode.assembly.decisions import Decisions, Recalling, WeighedPassage
from ctxmode.assembly.excerpts import NO_EXCERPTS, Excerpts, pack
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import Part
from ctxmode.assembly.quotations import Brought, quotations_section
from ctxmode.assembly.recent import (
    last_turns,
    latest_within,
    notes_on_dropped,
    size_of,
    whole_from,
    whole_positions,
)
from ctxmode.assembly.references import examples_section, references_section
from ctxmode.assembly.report import Note
from ctxmode.assembly.sections import Section, today_section
from ctxmode.assembly.shown import Shown
from ctxmode.assembly.summaries import Digest, summaries_for
from ctxmode.assembly.turns import Turn
from ctxmode.messages import text_of
from ctxmode.recall import Claim, Ranking
from ctxmode.recall.stance import Stance
from ctxmode.records import Fact

_LOOP_SLACK = 0.2
_MUCH_OF_A_PROMPT = 0.4
_NO_DAY = Section("today")


@dataclass(frozen=True)
class Context:
    rules: Anchors
    digest: Digest
    history: Sequence[Turn]
    today: Section
    facts: Anchors
    excerpts: Excerpts
    extras: Sequence[Section]
    notes: Sequence[Note]
    decisions: Decisions

    @property
    def head(self) -> list[Section]:
        return [self.rules.section, self.digest.section]

    @property
    def tail(self) -> list[Section]:
        return [self.today, self.excerpts.section, *self.extras, self.facts.section]

    @property
    def tokens(self) -> int:
        return size_of(self.history) + sum(part.tokens for part in (*self.head, *self.tail))


class _Outline(NamedTuple):
    """What has its place before recall does, and the room that is left."""

    rules: Anchors
    today: Section
    brought: Brought
    extras: list[Section]
    notes: list[Note]
    candidates: list[Fact]
    held: Anchors
    """The fresh facts, if none of the history were sent."""
    facts: Anchors
    digest: Digest
    ranking: Ranking
    free: int
    """For fresh facts, history, summaries and recall."""
    spare: int
    """For recall, if it displaces nothing."""
    for_recall: int
    crowds: bool
    """Recall may take the place of history."""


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
        self._history = conversation.history
        self._last = last_turns(conversation.history, self._policy, self._room)
        self._share = int(self._policy.recall_share * self._room)

    def plan(self, space: int, *, slack: bool = True) -> Context:
        """With `slack`, recall leaves room for a tool loop that may follow."""
        usual, firm = self._selector.head(space), self._selector.firm(self._room)
        yielding = max(usual.section.tokens - firm.section.tokens, 0)
        outline = self._outline(space, slack, usual, yielding)
        ranking = outline.ranking
        # A request is what the user's remarks and values are kept for.
        asks = ranking.claim and ranking.stance >= Stance.QUESTION
        if yielding and asks and min(ranking.tokens, ranking.offered) > outline.for_recall:
            outline = self._outline(space, slack, firm, 0)
        return self._filled(outline)

    def _outline(self, space: int, slack: bool, rules: Anchors, yielding: int) -> _Outline:
        """Recall is ranked as if it could have `yielding` tokens of `rules` too."""
        selector, conversation, builder = self._selector, self._conversation, self._builder
        history, alone = self._history, whole_positions((), self._question)
        candidates = selector.for_question(self._asked, rules)
        today = self._today(bool(rules.facts or candidates), space - rules.section.tokens)
        free = space - rules.section.tokens - today.tokens
        # As much as the facts would take if none of the history that states them were sent.
        held = selector.fresh(candidates, alone, free)
        visible, left = whole_positions(history, self._question), free - held.section.tokens
        brought = quotations_section(conversation.quotations, visible, builder, left)
        extras, notes = self._extras(left - brought.section.tokens)
        extras.insert(0, brought.section)
        free -= sum(section.tokens for section in extras)

        facts = selector.fresh(candidates, visible, held.section.tokens)
        digest = summaries_for(conversation.summaries, selector, self._room)
        spare = free - facts.section.tokens - digest.section.tokens - size_of(history)
        for_loop = int(_LOOP_SLACK * self._room) if slack and self._request.tools else 0
        ranking = self._ranked(free - for_loop + yielding, spare, visible)
        if ranking.claim:
            # The excerpts hold the same mentions, and what was said around them.
            candidates = [fact for fact in candidates if fact.kind != "entity"]
            held = selector.fresh(candidates, alone, held.section.tokens)
            facts = selector.fresh(candidates, visible, facts.section.tokens)
        room = self._for_recall(ranking, free - held.section.tokens - for_loop, spare - for_loop)
        sections = rules, today, brought, extras, notes, candidates, held, facts, digest
        return _Outline(*sections, ranking, free, spare, room, room > spare - for_loop)

    def _filled(self, outline: _Outline) -> Context:
        selector, conversation, builder = self._selector, self._conversation, self._builder
        rules, today, brought = outline.rules, outline.today, outline.brought
        extras, notes, digest = outline.extras, outline.notes, outline.digest
        candidates, held, facts = outline.candidates, outline.held, outline.facts
        history, ranking, room = self._history, outline.ranking, outline.for_recall
        free, spare, recalled = outline.free, outline.spare, NO_EXCERPTS
        if room and conversation.recall:
            turns = self._last if outline.crowds else history
            found = conversation.recall.excerpts(ranking)
            recalled = pack(found, self._shown(turns, brought, rules, held), builder, room)

        displaces = recalled.section.tokens > max(spare, 0)
        if spare < 0 or displaces:
            free -= recalled.section.tokens
            history = latest_within(history, builder, free - held.section.tokens)
            notes += notes_on_dropped(self._history, history, displaces)
            visible = whole_positions(history, self._question)
            facts = selector.fresh(candidates, visible, held.section.tokens)
            left = free - facts.section.tokens - size_of(history)
            digest = summaries_for(conversation.summaries, selector, left)
        if recalled.hits:
            shown = self._shown(history, brought, rules, facts).with_digest(digest)
            recalled = recalled.less(shown, builder)
        if not any(part.section.text for part in (rules, digest, facts, recalled, brought)):
            today = _NO_DAY
        notes += notes_on(rules.left_out_with(facts), builder)
        notes += [*digest.notes, *brought.notes, *recalled.notes]
        decisions = replace(self._decisions(ranking, recalled, room), facts=weighed(rules, facts))
        return Context(rules, digest, history, today, facts, recalled, extras, notes, decisions)

    def _today(self, has_facts: bool, free: int) -> Section:
        """Its room is held if anything with a date may be shown."""
        past = self._conversation
        if not (has_facts or past.summaries or past.quotations or past.recall):
            return _NO_DAY
        today = today_section(self._selector.occasion.now, self._builder)
        return today if today.tokens <= free else _NO_DAY

    def _extras(self, free: int) -> tuple[list[Section], list[Note]]:
        request, builder = self._request, self._builder
        free -= min(size_of(self._last), free // 3)
        examples, notes = examples_section(self._asked, request.examples, builder, free // 3)
        free -= examples.tokens
        room = min(free, max(self._share, free // 2, free - size_of(self._history)))
        references, more = references_section(self._asked, request.references, builder, room)
        return [references, examples], [*notes, *more]

    def _ranked(self, free: int, spare: int, visible: Collection[int]) -> Ranking:
        conversation = self._conversation
        if conversation.recall is None:
            return Ranking()
        kept_from = whole_from(self._last, conversation.current.start)
        visible_from = whole_from(self._history, kept_from) if spare >= 0 else kept_from
        ranking = conversation.recall.rank(visible_from, max(visible_from, kept_from), free)
        # What the question points back to may be in the history, which then has to stay.
        pointed_at = any(quotation.position in visible for quotation in conversation.quotations)
        if pointed_at:
            return replace(ranking, claim=Claim.SPARE_ROOM)
        # A small prompt has no room to spare, and little to lose from the cache.
        small = ranking.tokens >= _MUCH_OF_A_PROMPT * self._room and ranking.stance > Stance.CHAT
        return replace(ranking, claim=Claim.HISTORY) if small and not ranking.claim else ranking

    def _for_recall(self, ranking: Ranking, free: int, spare: int) -> int:
        squeezed = self._room // 10 if self._history else 0
        for_last = size_of(self._last) or squeezed
        if ranking.claim == Claim.LAST_TURNS:
            for_last = min(for_last, squeezed)
        room = min(ranking.tokens, free - for_last)
        return max(room if ranking.claim else min(room, spare, self._share), 0)

    def _shown(self, turns: Sequence[Turn], brought: Brought, *facts: Anchors) -> Shown:
        return Shown.of(self._selector.occasion.session, self._question, turns, brought, *facts)

    def _decisions(self, ranking: Ranking, recalled: Excerpts, room: int) -> Decisions:
        outcome: Recalling = "searched" if room else "no room" if ranking.tokens else "not needed"
        weak = [WeighedPassage(name, at, "too weak", score) for name, at, score in ranking.refused]
        by_share = not ranking.claim and room == self._share
        return Decisions(
            passages=[*recalled.weighed, *weak],
            recall=outcome if self._policy.recalls else "off",
            recall_setting="recall_share" if by_share else "window",
        )
