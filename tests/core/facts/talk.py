"""A conversation reduced to its facts."""

from dataclasses import replace

from ctxmode.facts import FactBook, Scope, mine
from ctxmode.policy import Policy
from ctxmode.records import Entry

NOW = "2025-03-05T10:00:00+00:00"  # a Wednesday
SCOPE = Scope("chat")
POLICY = Policy()


def entry(text, role="user", position=0, task="", time=NOW):
    return Entry(position, {"role": role, "content": text}, time, task)


def mined(text, *kinds, role="user", policy=POLICY):
    facts = mine(entry(text, role), policy)
    return [fact for fact in facts if not kinds or fact.kind in kinds]


def anchored(text):
    return [fact.value for fact in mined(text, "rule", "preference")]


def tell(book, text, role="user", task="", session="chat"):
    for fact in mine(entry(text, role, 10 * len(book), task), POLICY):
        book.apply(replace(fact, session=session))


def book_of(*texts):
    book = FactBook()
    for text in texts:
        tell(book, text)
    return book


def standing(book, scope=SCOPE):
    return [fact.value for fact in book.standing(scope)]


def values(book):
    return {fact.key: fact.value for fact in book.current(SCOPE) if fact.kind == "value"}
