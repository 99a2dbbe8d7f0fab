"""Finds the statements in a user's message, each with the sentences that it needs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ctxmode.facts.classifier import REMARK_CHARS, classify
from ctxmode.facts.grammar import SENTENCE_CHARS, read
from ctxmode.facts.lexicon import Array
from ctxmode.facts.verdicts import RULE_STRENGTH, Setting, Verdict, instructing, is_idle, verdict_on
from ctxmode.text.sentences import sentence_spans
from ctxmode.text.utterance import Utterance
from ctxmode.text.voices import Span

PASSAGE_CHARS = 1500
"""A longer sentence or list is a document, not an instruction."""
_HEAD_SENTENCES, _TAIL_SENTENCES = 60, 20
_LONG_CHARS, _DOCUMENT_CHARS = 500, 2000
"""In a document, only a clear rule counts away from its two ends."""
_END_SENTENCES = 3
_PHRASE_CHARS = 120
_RELATED, _LOCAL, _JOB = 0.1, 0.4, 0.6
_BULLET = re.compile(r"[-*•·] |\(?\d{1,2}(?:[.)] |[、）]|\.(?!\d))|[一二三四五六七八九十]、")
_FENCE = re.compile(r'```|~~~|"""')
_INSTRUCTIONS = ("rule", "preference")


class Passage(NamedTuple):
    start: int
    end: int
    verdict: Verdict
    gist_text: str
    """Its own words, without the reason that is given for them."""


def judged_spans(said: Utterance) -> list[Span]:
    """The sentences that are judged, without their bullets."""
    spans = list(said.sentences)
    del spans[_HEAD_SENTENCES:-_TAIL_SENTENCES]
    bullets = (_BULLET.match(said.own, start, end) for start, end, _ in spans)
    return [
        span._replace(start=bullet.end()) if bullet else span
        for span, bullet in zip(spans, bullets, strict=True)
    ]


def sentence_of(said: Utterance, span: Span) -> str:
    return said.own[span.start : min(span.end, span.start + SENTENCE_CHARS)]


def _passes_on(said: Utterance, start: int, end: int, attribute: bool) -> bool:
    """Whether a sentence quotes more than a phrase. Kept, it would speak in the user's name."""
    for first, last, _ in said.others:
        if not start <= first < end:
            continue
        text = said.text[first + 1 : last - 1]
        presented = said.own[start:first].rstrip().endswith((":", "："))
        if (
            len(text) > (_PHRASE_CHARS // 3 if presented else _PHRASE_CHARS)
            or len(sentence_spans(text)) > 1
            or (attribute and read(text).has("mentions_self"))
        ):
            return True
    return False


class Statements:
    """One message's sentences and the verdict on each. `earlier` are the user's last few."""

    def __init__(
        self, said: Utterance, earlier: Sequence[Utterance], vectors: Mapping[str, Array] | None
    ) -> None:
        self._text, self._own, self._spans = said.text, said.own, judged_spans(said)
        self._texts = [sentence_of(said, span) for span in self._spans]
        self._found = classify(self._texts, vectors)
        self._parses = list(map(read, self._texts))
        self._length = sum(map(len, self._texts))
        self._verdicts: list[Verdict | None] = [None] * len(self._spans)
        around = _make_believe(said, earlier)
        self._fiction = [around.fiction or voice != "own" for _, _, voice in self._spans]
        if not all(is_idle(found.odds) for found in self._found):
            self._judge(said, around)

    def _judge(self, said: Utterance, around: Setting) -> None:
        local = any(parse.has("this_chat", "casts") for parse in self._parses)
        jobs = [
            found.odds.once >= _JOB or (found.odds.nothing >= _JOB and parse.has("question"))
            for found, parse in zip(self._found, self._parses, strict=True)
        ]
        wishes = sum(instructing(f.odds) + f.odds.attribute >= _JOB for f in self._found)
        document = self._length > _LONG_CHARS and (2 * wishes <= len(jobs) or len(jobs) < 3)
        told = sum(parse.has("declares") for parse in self._parses if self._length > REMARK_CHARS)
        account = not local and told >= max(2, len(jobs) / 2)
        around = around._replace(document=document, account=account, local=local)
        settings = [
            around._replace(job=sum(jobs) > job, fiction=fiction)
            for job, fiction in zip(jobs, self._fiction, strict=True)
        ]
        self._verdicts = list(map(verdict_on, self._found, self._parses, settings))
        for index, (start, end, _) in enumerate(self._spans):
            attribute = bool((verdict := self._verdicts[index]) and verdict.slots)
            quotes = "_" in self._texts[index] and _passes_on(said, start, end, attribute)
            if quotes or self._only_explains(index):
                self._verdicts[index] = None
            elif verdict and "instructs" in verdict.marks and self._beside_a_lasting_rule(index):
                # "I'm 81 and new to computers" is the reason for the rule that follows it.
                self._verdicts[index] = replace(verdict, marks=verdict.marks | {"everywhere"})

    def _only_explains(self, index: int) -> bool:
        """Whether a doubtful sentence is the reason for a lasting one, and goes where that does."""
        verdict = self._verdicts[index]
        if not verdict or (verdict.kind, verdict.reach) != ("preference", "conversation"):
            return False
        return self._belongs(index, lasting=True) and self._beside_a_lasting_rule(index)

    def _beside_a_lasting_rule(self, index: int) -> bool:
        beside = (at for at in (index - 1, index + 1) if 0 <= at < len(self._spans))
        others = (self._verdicts[at] for at in beside if self._same_line(max(at, index)))
        return any(other and "everywhere" in other.marks for other in others)

    def not_in_earnest(self) -> list[tuple[int, int]]:
        """The sentences that state nothing of the user: fiction, and requests to forget."""
        rows = zip(self._spans, self._fiction, self._verdicts, strict=True)
        return [
            (start, end)
            for (start, end, _), fiction, verdict in rows
            if fiction or (verdict and verdict.kind == "forget")
        ]

    def passages(self) -> Iterator[Passage]:
        index = free = 0
        while index < len(self._spans):
            verdict, first, last = self._verdicts[index], index, index
            items = self._list_items(index)
            if items and self._parses[index].has("heading"):
                for a, b in items:
                    yield from self._passage(a, b, self._listed(index, a))
                index = free = items[-1][1] + 1
                continue
            if verdict is None or self._incidental(index, verdict):
                index += 1
                continue
            if items and verdict.kind in _INSTRUCTIONS:
                last = items[-1][1]
            elif verdict.kind != "forget":
                if index > free and self._needs_the_one_before(index, verdict):
                    first -= 1
                while self._carries_on(last + 1, verdict):
                    last += 1
                    verdict = self._joined(verdict, last)
            if self._spans[last].end - self._spans[first].start > PASSAGE_CHARS:
                first = last = index
            yield from self._passage(first, last, verdict, index)
            index = free = last + 1

    def _passage(
        self, first: int, last: int, verdict: Verdict, main: int = -1
    ) -> Iterator[Passage]:
        start, end = self._spans[first].start, self._spans[last].end
        while last > max(first, main) and self._parses[last].has("explains"):
            last -= 1
        if first < main and not self._parses[main].has("leans_back"):
            first = main
        if 0 < end - start <= PASSAGE_CHARS:
            yield Passage(start, end, verdict, " ".join(self._texts[first : last + 1]))

    def _listed(self, heading: int, item: int) -> Verdict:
        """An item under a heading such as "Ground rules:" is a rule, as lasting as its heading."""
        own, above = self._verdicts[item], self._verdicts[heading]
        if own and own.safety:
            return own
        if above and above.kind in _INSTRUCTIONS and above.reach == "lasting":
            return Verdict("rule", "lasting", RULE_STRENGTH + 1, marks=frozenset({"everywhere"}))
        return Verdict("rule", "conversation", RULE_STRENGTH)

    def _incidental(self, index: int, verdict: Verdict) -> bool:
        """Weak wording deep in a document, or in the line that introduces one."""
        if verdict.kind in ("rule", "forget"):
            return False
        inside = _END_SENTENCES <= index < len(self._spans) - _END_SENTENCES
        introduces = self._texts[index].endswith((":", "：")) and not self._list_items(index)
        return (introduces and verdict.kind == "preference") or (
            inside and self._length > _DOCUMENT_CHARS
        )

    def _same_line(self, index: int) -> bool:
        return "\n" not in self._own[self._spans[index - 1].end : self._spans[index].start]

    def _belongs(self, index: int, lasting: bool) -> bool:
        """Whether a sentence that is nothing by itself may be part of the instruction beside it."""
        odds = self._found[index].odds
        # In a short message it often is. But a number may be a value that changes later, and
        # would then live on inside the rule.
        return (
            self._length <= REMARK_CHARS
            and instructing(odds) + odds.fiction >= _RELATED
            and odds.once + odds.others < _JOB
            and odds.attribute < _RELATED
            # What belongs to this conversation must not ride into others on a lasting rule.
            and not (
                lasting and (odds.conversation >= _LOCAL or self._parses[index].has("narrates"))
            )
            and not self._parses[index].has("question")
            and not any(sign.isdigit() or sign == "_" for sign in self._texts[index])
        )

    def _needs_the_one_before(self, index: int, verdict: Verdict) -> bool:
        if self._parses[index].has("leans_back"):
            return True
        return (
            verdict.kind in _INSTRUCTIONS
            and self._same_line(index)
            and self._belongs(index - 1, verdict.reach == "lasting")
        )

    def _carries_on(self, index: int, main: Verdict) -> bool:
        if index == len(self._spans) or not self._same_line(index):
            return False
        parse, verdict = self._parses[index], self._verdicts[index]
        if parse.has("question") or (verdict and verdict.kind in ("retire", "forget")):
            return False
        if main.kind == "attribute":
            return verdict is None and parse.has("leans_back")
        if parse.has("continues", "leans_back"):
            return True
        return verdict is None and (
            self._texts[index - 1].endswith("；") or self._belongs(index, main.reach == "lasting")
        )

    def _joined(self, verdict: Verdict, index: int) -> Verdict:
        """A sentence such as "That goes for every chat" can make the one before it last."""
        added = self._verdicts[index]
        if verdict.kind not in _INSTRUCTIONS:
            return verdict
        if self._parses[index].has("for_good"):
            return replace(verdict, reach="lasting", marks=verdict.marks | {"everywhere"})
        stronger = added and added.kind in _INSTRUCTIONS and added.strength > verdict.strength
        return added if added and stronger else verdict

    def _list_items(self, index: int) -> list[tuple[int, int]]:
        """The first and last sentence of each item in the list that a sentence introduces."""
        items: list[tuple[int, int]] = []
        if not self._texts[index].endswith((":", "：")):
            return items
        fenced, heading = False, self._parses[index].has("heading")
        for at in range(index + 1, len(self._spans)):
            gap = slice(self._spans[at - 1].end, self._spans[at].start)
            if _FENCE.search(self._text[gap]):
                if items:
                    break
                fenced = True
            listed = fenced or (heading and instructing(self._found[at].odds) >= _RELATED)
            if self._own[gap].strip() or (listed and not self._same_line(at)):
                items.append((at, at))
            elif items and self._same_line(at):
                items[-1] = (items[-1][0], at)
            else:
                break
        return items


def _make_believe(said: Utterance, earlier: Sequence[Utterance]) -> Setting:
    """Whether the user's last few messages are a role-play, or work on a piece of fiction."""
    if said.pretence is False:
        return Setting()
    scenes = 0
    for before in reversed(earlier):
        if before.pretence is not None:
            return Setting(fiction=before.pretence)
        scenes += read(before.own).has("storytelling")
    return Setting(story=scenes >= max(2, len(earlier) / 2))
