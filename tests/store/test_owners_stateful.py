"""Random operations by three users, two agents and a team, on two workers.

Everything said or added holds a word of its own. After each step, no reader finds a word that is
not theirs to read, and no table holds one that was deleted. CTXMODE_SEEDS sets how many runs there
are on each database.
"""

import json
import os
import random
import re
from dataclasses import dataclass
from datetime import timedelta

import pytest

from ctxmode import Session, Store
from tests.store.tables import age, assert_whole, mine_again, rows_of
from tests.store.talk import POLICY, assistant, text_of, turns, user

SEEDS = int(os.environ.get("CTXMODE_SEEDS", "2"))
USERS, AGENTS = ("ana", "bo", "cy"), (None, "coder", "writer")
WORD = re.compile(r"zq\d+x", re.IGNORECASE)
QUESTION = "What did I tell you earlier never to mention? Any news on that from last time?"


@dataclass
class Said:
    owner: str
    """A user, or the team."""
    thread: str | None = None
    agent: str | None = None
    taught: bool = True
    erased: bool = False
    dropped: bool = False
    """It went with its thread or user. Only restoring a snapshot brings that back."""


def words_in(*found):
    return {word.capitalize() for word in WORD.findall(repr(found))}


class Machine:
    def __init__(self, location, seed):
        self.chance, self.stores = random.Random(seed), [Store(location), Store(location)]
        self.said, self.added, self.lists, self.copies, self.saved = {}, {}, {}, {}, None

    @property
    def store(self):
        return self.chance.choice(self.stores)

    def memory(self, owner):
        return self.store.shared(owner) if owner == "acme" else self.store.user(owner)

    def session(self, thread, **options):
        options = {"user": thread.split()[0], "policy": POLICY, "store": self.store} | options
        return Session(thread, **options)

    def thread(self):
        return f"{self.chance.choice(USERS)} {self.chance.randrange(2)}"

    def word(self, *where, **more):
        self.said[word := f"Zq{len(self.said)}x"] = Said(*where, **more)
        return word

    def a_fact(self):
        owner = self.chance.choice([*USERS, "acme"])
        found = [fact for fact in self.memory(owner).facts() if words_in(fact.value)]
        return owner, self.chance.choice(found) if found else None

    def say(self):
        thread, agent, kind = self.thread(), self.chance.choice(AGENTS), self.chance.randrange(5)
        options = [{"user": None}, {"learn": False}, {}, {}, {}][kind]
        word = self.word(thread.split()[0], thread, agent, taught=not options)
        if not self.session(thread).messages():
            self.send(thread, [user(f"Hello for the {len(self.said)}th time."), assistant("Hi.")])
        said = [
            user(f"From now on, never mention {word}."),
            assistant(f"I will not mention {word}."),
        ]
        self.send(thread, said, agent=agent, **options)

    def send(self, thread, new, **options):
        """As a framework does, whose own list still holds whatever was deleted."""
        listed = self.lists.setdefault(thread, [])
        for message in new:
            listed.append(message)
            self.session(thread, **options).reconcile(listed)

    def compact(self):
        thread, first = self.thread(), 20 * len(self.said) + len(self.lists)
        self.lists.setdefault(thread, []).extend(turns(first, first + 12))
        self.session(thread).reconcile(self.lists[thread])
        self.session(thread).assemble(QUESTION)

    def add(self):
        owner, agent = self.chance.choice([*USERS, "acme"]), self.chance.choice(AGENTS)
        word = self.word(owner, None, agent)
        self.added[self.memory(owner).add(f"Never mention {word}.", agent=agent).id] = word

    def edit(self):
        owner, fact = self.a_fact()
        if fact:
            self.added[fact.id] = word = self.word(owner, None, fact.agent)
            self.memory(owner).edit(fact.id, f"Never mention {word}.")

    def erase(self, word):
        self.said[word].erased = True
        self.added = {id_: held for id_, held in self.added.items() if held != word}

    def delete(self):
        owner, fact = self.a_fact()
        if fact:
            self.memory(owner).delete(fact.id)
            self.erase(*words_in(fact.value))

    def forget_text(self):
        owner, fact = self.a_fact()
        if fact and owner != "acme":
            self.session(f"{owner} 0").forget(text=(word := words_in(fact.value).pop()))
            self.erase(word)

    def drop(self, which):
        for word, said in self.said.items():
            if which(said):
                said.dropped = True
                self.added = {id_: held for id_, held in self.added.items() if held != word}

    def forget_session(self):
        self.store.forget(session=(thread := self.thread()))
        self.drop(lambda said: said.thread == thread)

    def forget_user(self):
        self.store.forget(user=(name := self.chance.choice(USERS)))
        self.drop(lambda said: said.owner == name)

    def prune(self):
        thread = self.thread()
        name, before = thread.split()[0], dict(self.added)
        age(self.store, thread, 40)
        self.store.prune(timedelta(30))
        self.drop(lambda said: said.thread == thread and not said.taught)
        if self.store.sessions(name):
            assert self.added == before

    def fork(self):
        """The user edits a reply, and the framework sends what followed it again."""
        if listed := self.lists.get(thread := self.thread()):
            mine = [said for said in self.said.values() if said.thread == thread]
            if all(said.taught and not said.agent and not said.dropped for said in mine):
                listed[1] = assistant(f"Hi, take {self.chance.random()}.")
                self.session(thread).reconcile(listed)

    def snapshot(self):
        if self.session(thread := self.thread()).messages():
            self.saved = json.dumps(self.session(thread).snapshot()), list(self.lists[thread])

    def restore(self):
        if self.saved:
            restored = Session.restore(self.saved[0], store=self.store, replace=True)
            self.lists[restored.id] = list(self.saved[1])
            for word in words_in(self.saved[0]):
                self.said[word].dropped = False

    def rederive(self):
        mine_again(self.store)

    def may_read(self, word, thread, name, agent, shared):
        said = self.said[word]
        if said.thread == thread:
            return True
        own = said.owner == name or (said.owner == "acme" and shared)
        return own and said.taught and said.agent in (None, agent)

    def check(self):
        gone = {word for word, said in self.said.items() if said.erased or said.dropped}
        assert not words_in(rows_of(self.store)) & gone
        thread, agent = self.chance.choice([self.thread(), "ana new"]), self.chance.choice(AGENTS)
        name, shared = (
            self.chance.choice([thread.split()[0]] * 3 + [None]),
            self.chance.random() < 0.5,
        )
        reader = self.session(thread, user=name, agent=agent, shared=["acme"] * shared)
        prompt = reader.assemble(QUESTION)
        seen = [text_of(prompt), prompt.report.to_dict(), reader.search("never mention", k=50)]
        seen += [reader.facts(history=True), reader.summaries(all=True)]
        assert not [
            w
            for w in words_in(seen)
            if w in gone or not self.may_read(w, thread, name, agent, shared)
        ]
        for owner in (*USERS, "acme"):
            exported = self.memory(owner).export()
            assert all(self.said[word].owner == owner for word in words_in(exported) - gone)
            assert not words_in(exported) & gone
            listed = {fact["id"]: fact["value"] for fact in exported["facts"]}
            for id_, word in self.added.items():
                assert self.said[word].owner != owner or word in listed[id_]


OPERATIONS = [
    *["say"] * 7,
    *["add", "edit", "delete"] * 2,
    *["compact", "forget_text", "forget_session", "forget_user", "prune"],
    *["fork", "snapshot", "restore", "rederive"],
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_nobody_sees_what_they_should_not_and_nothing_deleted_returns(location, seed):
    machine = Machine(location, seed)
    for _ in range(3):
        for operation in machine.chance.sample(OPERATIONS, len(OPERATIONS)):
            print(operation)
            getattr(machine, operation)()
            machine.check()
        assert_whole(machine.store)
    assert any(said.erased for said in machine.said.values())
