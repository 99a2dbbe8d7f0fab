"""A user's request to forget: what it names, and which facts and sentences it hides."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxmode.facts.gist import Gist, content, slots_named
from ctxmode.facts.grammar import read
from ctxmode.messages import moment
from ctxmode.records import Entry, Fact

_PLURAL_WORDS = 3
"""Of a longer description, a sentence need hold only half the words."""


def request_gist(entry: Entry, words: str, alone: bool, earlier: Sequence[Entry]) -> Gist:
    """What a request names. `alone` is true if its message says nothing else."""
    parse = read(words)
    scopes = ("of_rules", "of_everything", "of_chat")
    named, slots = content(parse.text, "forgetting"), frozenset(slots_named(words))
    if scope := next(filter(parse.has, scopes), None):
        return Gist(frozenset({scope, *filter(parse.has, ["of_tastes"])}))
    # "Off the record, I'm looking for a job" holds the very thing that is to be forgotten.
    if (named or slots) and (alone or parse.has("mentions_self")):
        return Gist(frozenset({"of_topic"}), named, slots=slots)
    before = [said.position for said in earlier if said.role == "user"]
    first = before[-1] if alone and before else entry.position
    return Gist(frozenset({"of_messages"}), since=frozenset({str(first)}))


class Request(NamedTuple):
    fact: Fact
    gist: Gist

    def follows(self, session: str, position: int | None, time: str) -> bool:
        """Whether something was said before the request, or in the reply to it."""
        if session == self.fact.session and position is not None:
            return position <= (self.fact.position or 0) + 1
        return not (time and self.fact.time) or moment(time) <= moment(self.fact.time)

    def covers(self, session: str, position: int | None, time: str) -> bool:
        """Whether it hides a whole message."""
        marks = self.gist.marks
        if "of_everything" in marks:
            return self.follows(session, position, time)
        if session != self.fact.session:
            return False
        if "of_messages" in marks and position is not None:
            return int(min(self.gist.since)) <= position and self.follows(session, position, time)
        return "of_chat" in marks and self.follows(session, position, time)

    def names(self, sentence: str) -> bool:
        words = self.gist.words
        if not words:
            return False
        shared = len(words & content(sentence, "forgetting"))
        return shared == len(words) or (len(words) >= _PLURAL_WORDS and 2 * shared >= len(words))

    def hides(self, fact: Fact, gist: Gist | None) -> bool:
        """What the application pinned or wrote is not the user's to talk away."""
        if fact.origin == "person" or fact.kind in ("pin", "forget"):
            return False
        marks = self.gist.marks
        if "of_rules" in marks:
            taste = gist is not None and "taste" in gist.slots and "of_tastes" not in marks
            return fact.kind in ("rule", "preference") and not (fact.safety or taste)
        if self.covers(fact.session, fact.position, fact.time):
            return True
        named = gist is not None and not gist.slots.isdisjoint(self.gist.slots)
        return named or self.names(f"{fact.key if gist is None else ''} {fact.quote}")
