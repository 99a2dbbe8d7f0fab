"""Keeping out of recalled text what was withdrawn, forgotten or secret, and old jobs' orders."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, replace

from ctxmode.facts import FactBook, is_veiled
from ctxmode.recall import (
    Excerpt,
    Question,
    VeiledHit,
    echoes,
    is_order,
    sentences_kept,
    shares_words,
)
from ctxmode.recall.stance import Stance
from ctxmode.records import Fact, Hit
from ctxmode.runtime.view import ReadView
from ctxmode.text.terms import terms


class Screen:
    def __init__(self, view: ReadView, asked: str, question: Question | None = None) -> None:
        """Without a `question`, as in a search, old orders are as wanted as anything else."""
        self._view, self._asked = view, asked
        self._question = (
            None if question is None or (question.of_talk and not question.vague) else question
        )
        self._books: dict[str, list[FactBook]] = {}

    def excerpts(self, found: Iterable[Excerpt]) -> Iterator[Excerpt]:
        for excerpt in found:
            parts = self._allowed(excerpt.hit)
            if parts and parts[0] is excerpt.hit and not excerpt.heading:
                yield excerpt
                continue
            heading, sentence = (
                next(iter(self._allowed(hit)), None) if hit else None
                for hit in (excerpt.heading, excerpt.sentence)
            )
            for part in parts:
                yield replace(excerpt, hit=part, heading=heading, sentence=sentence)

    def hits(self, found: Iterable[Hit]) -> Iterator[Hit]:
        """What is left of a passage is no hit, if it was found for the part that was taken out."""
        sought = set(terms(self._asked))
        for hit in found:
            for part in self._allowed(hit):
                if part is hit or not sought or not sought.isdisjoint(terms(part.text)):
                    yield part

    def _allowed(self, hit: Hit) -> list[Hit]:
        """The stretches of a passage that may be shown."""
        parts = [hit]
        if withdrawn := self._withdrawn(hit.session, hit.position):
            parts = sentences_kept(hit, lambda said: not any(_states(said, f) for f in withdrawn))
        elif hit.role == "assistant" and (told := self._withdrawn(hit.session, hit.position - 1)):
            parts = sentences_kept(hit, lambda said: not any(echoes(said, f.quote) for f in told))
        if self._question and hit.role == "user" and hit.session != self._view.head.name:
            parts = [kept for part in parts for kept in self._without_orders(part, self._question)]
        return [veiled for part in parts if (veiled := self._veiled(part))]

    def _books_of(self, name: str) -> list[FactBook]:
        if name not in self._books:
            own = name == self._view.head.name
            self._books[name] = [self._view.book, *([] if own else [self._view.book_of(name)])]
        return self._books[name]

    def _withdrawn(self, name: str, position: int) -> list[Fact]:
        """What a person deleted or edited, as opposed to what a later message replaced."""
        return [
            fact
            for book in self._books_of(name)
            if position in book.outdated_positions(name)
            for fact in book.outdated(name, position)
            if fact.superseded_by and fact.superseded_by.origin == "person"
        ]

    def _without_orders(self, hit: Hit, question: Question) -> list[Hit]:
        """An order for another job comes back only if the question speaks of that order."""
        said = self._books_of(hit.session)[-1].said(hit.session, hit.position)
        # Asked what happened, a message is a record, and only its plain orders are a danger.
        said = [] if question.stance == Stance.PAST else said
        rules = [fact for fact in said if fact.kind == "rule" and fact.reach != "lasting"]

        def is_kept(sentence: str) -> bool:
            orders = is_order(sentence) or any(_states(sentence, rule) for rule in rules)
            return not orders or shares_words(sentence, question)

        return sentences_kept(hit, is_kept) if rules or is_order(hit.text) else [hit]

    def _veiled(self, hit: Hit) -> Hit | None:
        text = hit.text
        for book in self._books_of(hit.session):
            # Every book covers the same patterns, and another conversation's seldom adds to them.
            if book is self._view.book or book.veils:
                asked = self._asked if text is hit.text else None  # A cover looks like a secret.
                text = book.veil(text, hit.session, hit.position, hit.time, asked)
        if text is hit.text:
            return hit
        return None if is_veiled(text) else VeiledHit(text, *astuple(hit)[1:])


def _states(sentence: str, fact: Fact) -> bool:
    return bool(fact.quote) and (fact.quote in sentence or sentence in fact.quote)
