"""Sharing out the room around the current turn.

Served in this order: rules, fresh facts, what the question points back to, references and examples,
the last few turns, then the rest of the history, the summaries, and recall from what is still free.
Only a question about the past moves recall ahead of the history and the summaries, because that
costs the provider's cache.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from ctxmode.assembly import excerpts
from ctxmode.assembly.anchors import Anchors, FactSelector, notes_on, weighed
from ctxmode.assembly.decisions import Decisions, Recalling, WeighedPassage
from ctxmode.assembly.excerpts import NO_EXCERPTS, Excerpts, Shown, Stated
from ctxmode.assembly.material import Conversation, Request
from ctxmode.assembly.parts import Part
from ctxmode.assembly.quotations import quotations_section
from ctxmode.assembly.references import examples_section, references_section
from ctxmode.assembly.rendering import counted
from ctxmode.assembly.report import Note, note_on_range
from ctxmode.assembly.rounds import squeezed_turn
from ctxmode.assembly.sections import Section, today_section
from ctxmode.assembly.summaries import Digest, summaries_for
from ctxmode.assembly.turns import Turn
from ctxmode.messages import text_of
from ctxmode.recall import Claim, Ranking

_LOOP_SLACK = 0.2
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
        return _size(self.history) + sum(part.tokens for part in (*self.head, *self.tail))


def _size(turns: Sequence[Turn]) -> int:
    return sum(turn.tokens for turn in turns)


def _visible(history: Sequence[Turn], question: Part) -> set[int]:
    parts = [question, *(part for turn in history for part in turn.parts)]
    return {entry.position for part in parts if not part.notes for entry in part.entries}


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

    def plan(self, space: int, *, slack: bool = True) -> Context:
        """With `slack`, recall leaves room for a tool loop that may follow."""
        selector, conversation, builder = self._selector, self._conversation, self._builder
        history, alone = conversation.history, _visible((), self._question)
        rules = selector.head(space)
        candidates = selector.for_question(self._asked, rules)
        free = space - rules.section.tokens
        dated = rules.facts or candidates or conversation.summaries or conversation.quotations
        today = (
            today_section(selector.occasion.now, builder)
            if dated or conversation.recall
            else _NO_DAY
        )
        today = today if today.tokens <= free else _NO_DAY
        free -= today.tokens
        # As much as the facts would take if none of the history that states them were sent.
        facts = selector.fresh(candidates, alone, free)
        for_facts, visible = facts.section.tokens, _visible(history, self._question)
        brought = quotations_section(conversation.quotations, visible, builder, free - for_facts)
        free -= brought.section.tokens
        extras, notes = self._extras(free - for_facts)
        free -= sum(section.tokens for section in extras)

        usual = selector.fresh(candidates, visible, for_facts)
        digest = summaries_for(conversation.summaries, selector, self._room)
        spare = free - usual.section.tokens - digest.section.tokens - _size(history)
        for_loop = int(_LOOP_SLACK * self._room) if slack and self._request.tools else 0
        ranking = self._ranked(free - for_loop, spare)
        if ranking.claim > Claim.SPARE_ROOM:
            # The excerpts hold the same mentions, and what was said around them.
            candidates = [fact for fact in candidates if fact.kind != "entity"]
            facts = selector.fresh(candidates, alone, for_facts)
            for_facts = facts.section.tokens
        stated = Stated.of(rules, facts)
        recalled, room = self._recalled(
            ranking, free - for_facts - for_loop, spare - for_loop, brought.positions, stated
        )
        displaces = recalled.section.tokens > max(spare, 0)
        if spare < 0 or displaces:
            history = self._history(free - for_facts - recalled.section.tokens)
            visible = _visible(history, self._question)
            notes += self._dropped(history, displaces)
        facts = selector.fresh(candidates, visible, for_facts)
        stated = Stated.of(rules, facts)
        if spare < 0 or displaces:
            recalled = recalled.less(self._shown(history, (), stated), builder)
            left = free - facts.section.tokens - recalled.section.tokens - _size(history)
            digest = summaries_for(conversation.summaries, selector, left)
        if recalled.hits:
            stated = Stated.of(rules, facts, digest=digest)
            recalled = recalled.less(self._shown(history, (), stated), builder)

        if not any(part.section.text for part in (rules, digest, facts, recalled, brought)):
            today = _NO_DAY
        notes += notes_on(rules.left_out_with(facts), builder)
        notes += [*digest.notes, *brought.notes, *_passed_over(recalled)]
        decisions = replace(self._decisions(ranking, recalled, room), facts=weighed(rules, facts))
        extras = [brought.section, *extras]
        return Context(rules, digest, history, today, facts, recalled, extras, notes, decisions)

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

    def _ranked(self, free: int, spare: int) -> Ranking:
        if (recall := self._conversation.recall) is None:
            return Ranking()
        kept_from = self._whole_from(self._last_turns())
        visible_from = self._whole_from(self._conversation.history) if spare >= 0 else kept_from
        return recall.rank(visible_from, kept_from, free)

    def _recalled(
        self,
        ranking: Ranking,
        free: int,
        spare: int,
        brought: Collection[int],
        stated: Stated,
    ) -> tuple[Excerpts, int]:
        """The excerpts, and the room that they had."""
        recall, history, last = (
            self._conversation.recall,
            self._conversation.history,
            self._last_turns(),
        )
        squeezed = self._room // 10 if history else 0
        for_last = _size(last) or squeezed
        if ranking.claim == Claim.LAST_TURNS:
            for_last = min(for_last, squeezed)
        room = min(ranking.tokens, free - for_last)
        if ranking.claim == Claim.SPARE_ROOM:
            room = min(room, spare, int(self._policy.recall_share * self._room))
        if recall is None or room <= 0:
            return NO_EXCERPTS, 0
        found = recall.excerpts(ranking)
        packed = excerpts.pack(
            found,
            self._shown(history if room <= spare else last, brought, stated),
            self._builder,
            room,
        )
        return packed, room

    def _whole_from(self, turns: Sequence[Turn]) -> int:
        """The position from which these turns hold every message whole."""
        whole = takewhile(lambda turn: turn.whole, turns[::-1])
        return min((turn.start for turn in whole), default=self._conversation.current.start)

    def _shown(self, turns: Sequence[Turn], brought: Collection[int], stated: Stated) -> Shown:
        parts = [self._question, *(part for turn in turns for part in turn.parts)]
        return Shown(
            session=self._selector.occasion.session,
            positions=_visible(turns, self._question).union(brought),
            texts={text_of(part.message) for part in parts},
            cut="\n".join(text_of(part.message) for part in parts if part.notes),
            stated=stated,
        )

    def _decisions(self, ranking: Ranking, recalled: Excerpts, room: int) -> Decisions:
        outcome: Recalling = "searched" if room else "no room" if ranking.tokens else "not needed"
        refused = (
            WeighedPassage(name, at, "too weak", score) for name, at, score in ranking.refused
        )
        by_share = ranking.claim == Claim.SPARE_ROOM and room == int(
            self._policy.recall_share * self._room
        )
        return Decisions(
            passages=[*recalled.weighed, *refused],
            recall=outcome if self._policy.recalls else "off",
            recall_setting="recall_share" if by_share else "window",
        )


def _passed_over(recalled: Excerpts) -> list[Note]:
    count = sum(passage.fate == "no room" for passage in recalled.unsent)
    reason = "they rank below those that fill the room for recall"
    subject = counted(count, "recalled passage")
    return [Note("left out", subject, reason, setting="recall_share")] if count else []
