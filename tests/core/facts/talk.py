"""A conversation reduced to its facts."""

from dataclasses import replace

from ctxmode import Session
from ctxmode.facts import FactBook, Occasion, mine
from ctxmode.policy import Policy
from ctxmode.records import Entry

NOW = "2025-03-05T10:00:00+00:00"  # a Wednesday
SCOPE = Occasion("chat")
POLICY = Policy()
SMALL = Policy(window=1000, output_reserve=0, mode="window")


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


def standing(book, occasion=SCOPE):
    return [fact.value for fact in book.standing(occasion)]


def values(book):
    return {fact.key: fact.value for fact in book.current(SCOPE) if fact.kind == "value"}


def session_of(*texts, name="chat", store=None, reply="Noted."):
    session = Session(name, policy=SMALL, store=store, user="ana")
    say(session, *texts, reply=reply)
    return session


def say(session, *texts, reply="Noted."):
    for text in texts:
        session.add([{"role": "user", "content": text}, {"role": "assistant", "content": reply}])


def held(session, *kinds):
    return [fact.value for fact in session.facts() if not kinds or fact.kind in kinds]


def later_prompt(session, question="What next?"):
    """The prompt once everything said so far has left the window."""
    say(session, *(f"What is there to see at stop {number}?" for number in range(80)))
    return "\n".join(message["content"] for message in session.assemble(question).messages)
