"""Where a fact holds: in which tasks and sessions, and until when."""

from collections.abc import Hashable
from dataclasses import dataclass

from ctxmode.messages import moment
from ctxmode.records import Fact


def home(fact: Fact) -> Hashable:
    """None for everywhere, a task's name, or a task and a session.

    Sessions share a named task. Their unnamed tasks are different pieces of work, and an
    instruction for one is not for another.
    """
    if fact.task == "" and fact.kind in ("rule", "preference", "retire"):
        return fact.task, fact.session
    return fact.task


@dataclass(frozen=True, slots=True)
class Occasion:
    """Where and when facts are wanted."""

    session: str
    task: str = ""
    now: str = ""
    """An ISO time. Without one, nothing has expired."""

    @property
    def homes(self) -> tuple[Hashable, ...]:
        return None, self.task, (self.task, self.session)

    def sees(self, fact: Fact) -> bool:
        if fact.task is None:
            return fact.kind != "state" or fact.session == self.session
        return fact.task == self.task and (
            fact.session == self.session or (fact.kind != "state" and home(fact) == fact.task)
        )

    def holds(self, fact: Fact) -> bool:
        if not self.sees(fact):
            return False
        return not (fact.expires and self.now) or moment(self.now) < moment(fact.expires)
