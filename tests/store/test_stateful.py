"""Random operations by two workers, checked at each step against a model made of lists.

CTXMODE_SEEDS sets how many runs there are on each database.
"""

import json
import os
import random
import re
from dataclasses import dataclass, field

import pytest

from ctxmode import Session, Store
from tests.store.tables import assert_whole
from tests.store.talk import POLICY, QUESTION, assistant, embedder, orders_in, text_of, turn, user
from tests.support.prompts import assert_valid, independent_count

SEEDS = int(os.environ.get("CTXMODE_SEEDS", "2"))
STEPS = 60
KEEPING = POLICY.replace(snapshot_every=3, snapshots_kept=3)
ORDER = re.compile(r"AB-\d{5}")


@dataclass
class Line:
    given: dict
    """What a framework's list goes on holding."""
    kept: dict | None


@dataclass
class Model:
    log: list = field(default_factory=list)
    branches: list = field(default_factory=list)
    pins: list = field(default_factory=list)

    def cut(self, position):
        if self.log[position:]:
            self.branches.append(self.log[position:])
        del self.log[position:]

    def copy(self):
        def lines(some):
            return [Line(line.given, line.kept) for line in some]

        return Model(lines(self.log), [*map(lines, self.branches)], [*self.pins])


def visible(lines):
    return [line.kept for line in lines if line.kept]


def _made(pin):
    return pin[1]


class Machine:
    def __init__(self, location, seed):
        self.location, self.chance = location, random.Random(seed)
        self.stores = [Store(location), Store(location)]
        self.model, self.made = Model(), 10_000
        self.saved, self.checkpoints = None, {}
        self.erased, self.deleted = {}, set()
        """What a snapshot does not bring back: what is left of each text, and the pins."""

    def session(self, store=None):
        store = store or self.chance.choice(self.stores)
        return Session("chat", store=store, policy=KEEPING, embedder=embedder)

    def new_turns(self, count):
        lines = []
        for _ in range(count):
            self.made += 1
            said, reply = turn(self.made)
            said = user(f"My order is AB-{self.made}. {said['content']}")
            reply = assistant(f"{reply['content']} Step {self.made + 50_000}.")
            stamp = {"created_at": QUESTION["created_at"]}
            lines += [Line(message | stamp, message | stamp) for message in (said, reply)]
        return lines

    def add(self, count=None):
        lines = self.new_turns(count or self.chance.randint(1, 3))
        self.session().add([line.given for line in lines])
        self.model.log += lines

    def compact(self):
        self.add(12)
        self.assemble()
        assert self.session().summaries()

    def assemble(self):
        # A copy, because building a prompt can itself compact the session.
        cold = Store()
        with Store(self.location) as fresh:
            fresh.copy_to(cold)
        prompt = self.session().assemble(QUESTION)
        assert prompt.messages == self.session(cold).assemble(QUESTION).messages
        assert_valid(prompt.messages)
        assert independent_count(prompt.messages) <= KEEPING.budget
        assert set(ORDER.findall(text_of(prompt))) <= set(self.orders())
        pinned = set(re.findall(r"pin\d{5}", text_of(prompt)))
        assert pinned == set(dict(self.model.pins).values())

    def edit(self):
        self.model.cut(self.chance.randint(0, len(self.model.log)))
        self.model.log += self.new_turns(self.chance.randint(0 if self.model.log else 1, 2))
        self.session().reconcile([line.given for line in self.model.log])

    def pin(self):
        self.made += 1
        self.model.pins.append((self.chance.choice(["cache", "queue"]), f"pin{self.made}"))
        self.session().pin(*self.model.pins[-1])

    def snapshot(self):
        self.saved = json.dumps(self.session().snapshot()), self.model.copy()

    def restore(self):
        if self.saved and len(self.model.branches) < 8:
            store = self.chance.choice(self.stores)
            Session.restore(self.saved[0], store=store, replace=True)
            self.model.cut(0)
            before, self.model = self.model, self.saved[1].copy()
            self.model.branches[:0] = before.branches
            self.model.pins = sorted({*before.pins, *self.model.pins} - self.deleted, key=_made)
            for line in self.lines():
                line.kept = self.erased.get(line.given["content"], line.kept)

    def reopen(self):
        self.stores.pop(0).close()
        self.stores.append(Store(self.location))

    def rollback(self):
        if kept := self.session().snapshots():
            number = self.chance.choice(kept).number
            self.session().rollback(number)
            length, pins = self.checkpoints[number]
            self.model.cut(length)
            self.model.pins = [pin for pin in self.model.pins if pin in pins]

    def lines(self):
        return [line for lines in (self.model.log, *self.model.branches) for line in lines]

    def forget_message(self):
        if self.model.log:
            position = self.chance.randrange(len(self.model.log))
            given = self.model.log[position].given
            self.session().forget(message=position)
            for line in self.lines():
                line.kept = None if line.given == given else line.kept
            self.erased[given["content"]] = None

    def forget_text(self):
        if orders := self.orders():
            self.session().forget(text=(order := self.chance.choice(orders)))
            for line in self.lines():
                line.kept = json.loads(json.dumps(line.kept).replace(order, "[forgotten]"))
                if line.kept != line.given:
                    self.erased[line.given["content"]] = line.kept

    def forget_fact(self):
        self.session().forget(fact="queue")
        self.deleted |= {pin for pin in self.model.pins if pin[0] == "queue"}
        self.model.pins = [pin for pin in self.model.pins if pin not in self.deleted]

    def orders(self):
        return ORDER.findall(json.dumps(visible(self.model.log)))

    def check(self):
        session, model = self.session(), self.model
        assert session.messages() == visible(model.log)
        assert session.branches() == [*filter(None, map(visible, model.branches))]
        facts = session.facts()
        assert {fact.key: fact.value for fact in facts if fact.kind == "pin"} == dict(model.pins)
        assert [fact.value for fact in orders_in(facts)] == self.orders()
        assert set(ORDER.findall(repr(session.summaries(all=True)))) <= set(self.orders())
        for hit in session.search("violin order", k=3):
            assert hit.text in model.log[hit.position].kept["content"]
        for kept in session.snapshots():
            self.checkpoints.setdefault(kept.number, (len(model.log), [*model.pins]))


OPERATIONS = [
    *["add", "assemble"] * 3,
    *["compact", "edit", "pin"] * 2,
    *["snapshot", "restore", "reopen", "rollback", "forget_message", "forget_text", "forget_fact"],
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_store_agrees_with_a_model_of_lists(location, seed):
    machine = Machine(location, seed)
    for _ in range(STEPS // len(OPERATIONS)):
        for operation in machine.chance.sample(OPERATIONS, len(OPERATIONS)):
            print(operation)
            getattr(machine, operation)()
            machine.check()
        assert_whole(machine.stores[0])
