"""Where a fact holds: in which tasks and sessions, and until when."""

from collections.abc import Hashable
from dataclasses import dataclass

from ctxmode.messages import moment
from ctxmode.records import Fact


def crosses(fact: Fact) -> bool:
    """Whether other sessions see a fact.

    Sessions share a named task. Their unnamed tasks are different pieces of work.
    """
    return fact.kind != "state" and (fact.reach == "lasting" or bool(fact.task))


def home(fact: Fact) -> Hashable:
    """None for everywhere, a task's name, or a task and a session."""
    return fact.task if crosses(fact) else (fact.task, fact.session)


@dataclass(frozen=True, slots=True)
class Occasion:
    """Where and when facts are wanted."""

    session: str
    task: str = ""
    now: str = ""
    """An ISO time. Without one, nothing has expired."""

    @property
    def homes(self) -> tuple[Hashable, ...]:
        return None, self.task, (None, self.session), (self.task, self.session)

    def sees(self, fact: Fact) -> bool:
        return fact.task in (None, self.task) and (fact.session == self.session or crosses(fact))

    def holds(self, fact: Fact) -> bool:
        if not self.sees(fact):
            return False
        return not (fact.expires and self.now) or moment(self.now) < moment(fact.expires)
