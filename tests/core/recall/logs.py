"""Small logs to rank, without a session or a store."""

import random
from itertools import cycle

from ctxmode import Policy
from ctxmode.recall import Index, IndexRow, Query, encode, hits, rank, search
from ctxmode.records import Entry

TODAY = "2025-06-12T12:00:00"
_THINGS = "fence kettle ladder curtain drawer lamp carpet shelf mirror gutter boiler porch"
_STATES = "creaks leaks wobbles rattles sticks fades sags hums"


def said(text, role="user", **details):
    return {"role": role, "content": text, **details}


def chatter(count, seed=0, **details):
    """Talk about house repairs, which no test asks about unless it says so."""
    pick = random.Random(seed).choice
    things, states = _THINGS.split(), _STATES.split()
    return [
        said(f"The {pick(things)} {pick(states)} and the {pick(things)} {pick(states)}.", role)
        | details
        for role, _ in zip(cycle(("user", "assistant")), range(count))
    ]


def buried(*messages):
    return [*chatter(60), *messages, *chatter(60, seed=1)]


def row(position, message):
    time, task = message.get("created_at", TODAY), message.get("task", "")
    details = (message["role"], message.get("name"), time, task)
    return IndexRow(position, *details, encode(message), message.get("intent"))


class Log:
    def __init__(self, messages, session="main", others=()):
        self.messages = messages
        self.index = Index(session)
        self.index.extend(row(*pair) for pair in enumerate(messages))
        self.indexes = [self.index, *(other.index for other in others)]
        self.entries = {
            (log.index.session, at): Entry(at, message, message.get("created_at", TODAY))
            for log in (self, *others)
            for at, message in enumerate(log.messages)
        }

    def query(self, text, **options):
        return Query(text, **{"session": self.index.session, "now": TODAY} | options)

    def rank(self, text, tokens=300, policy=None, **options):
        return rank(self.query(text, **options), self.indexes, policy or Policy(), tokens)

    def recalled(self, text, **options):
        return [hit.text for hit in hits(self.rank(text, **options), self.entries)]

    def found(self, text, k=5, **options):
        ranking = search(self.query(text, **options), self.indexes, Policy(), k)
        return [hit.text for hit in hits(ranking, self.entries)]
