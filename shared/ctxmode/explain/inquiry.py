"""Following a text from each of its places to the last prompt."""

from collections.abc import Iterator
from datetime import timedelta

from ctxmode.assembly.anchors import statement
from ctxmode.assembly.rendering import one_line
from ctxmode.assembly.report import Note
from ctxmode.explain.explanation import Fate, Finding
from ctxmode.explain.kept import KeptPrompt
from ctxmode.explain.phrase import Phrase
from ctxmode.explain.places import Anchored, Places, Said
from ctxmode.explain.reranking import Reranking
from ctxmode.facts import Occasion
from ctxmode.messages import moment, now
from ctxmode.records import Fact, Summary
from ctxmode.runtime.context import ReadView

_SECOND = timedelta(seconds=1)
"""A prompt's time is kept in whole seconds."""


class Inquiry:
    def __init__(self, view: ReadView, places: Places, last: KeptPrompt | None) -> None:
        self._head = view.head
        self._book = view.book
        self._places = places
        self._phrase = places.phrase
        self._last = last
        self._task = last.task if last else view.head.state.task
        self._recall = last and Reranking(view, last)

    def findings(self) -> Iterator[Finding]:
        for said in self._places.messages:
            where = f"{self._name(said)} ({said.role}, {said.time[:10]})"
            detail = f"{where}: {self._phrase.quote(said.text)}"
            yield Finding("stored", detail, said.session, said.position)
        for fact, _, _ in self._places.facts:
            detail = f"{fact.kind} {self._phrase.quote(statement(fact))}"
            detail += f", {ended}" if (ended := self._ending(fact)) else ""
            yield Finding("anchored", detail, fact.session, fact.position)
        for summary in self._places.summaries:
            item = next(filter(self._phrase.is_in, summary.text.splitlines()), summary.text)
            detail = f"{_span(summary)}, level {summary.level}: {self._phrase.quote(item)}"
            yield Finding("summarised", detail, self._head.name, summary.start)
        for said in self._places.messages:
            if self._recall and not self._out_of_reach(said):
                yield from filter(None, [self._recall.finding(said, self._name(said))])

    def fate(self) -> Fate | None:
        """Why the text is not in the last prompt. None if it stands only in the question."""
        about = [found for found in self._places.facts if self._is_about(found.fact)]
        current = [found for found in about if not self._ending(found.fact)]
        if about and not current:
            fact = about[-1].fact
            return Fate("superseded", f"the {fact.kind} was {self._ending(fact)}")
        fates = [
            *map(self._fate_of_fact, current),
            *map(self._fate_of_message, reversed(self._places.messages)),
        ]
        fates = [fate for fate in fates if fate] or [
            *map(self._fate_of_summary, self._places.summaries)
        ]
        # An old system prompt that also has the text says nothing about the turns that do.
        return min(
            (fate for fate in fates if fate),
            key=lambda fate: (fate.verdict == "superseded", fate.rank, fate.setting == "entities"),
            default=None,
        )

    def _name(self, said: Said) -> str:
        name = f"message {said.position}"
        name += f' of the session "{said.session}"' if said.session != self._head.name else ""
        name += f" in {_task_name(said.task)}" if said.task != self._task else ""
        return f"{name}, set aside" if said.branch else name

    def _is_about(self, fact: Fact) -> bool:
        """Whether the text is the fact, and not something else in the same sentence."""
        stated = fact.value if fact.kind in ("rule", "preference") else f"{fact.key} {fact.value}"
        return self._phrase.is_in(stated) or Phrase(fact.value).is_in(self._phrase.text)

    def _ending(self, fact: Fact) -> str:
        if later := fact.superseded_by:
            where = "" if later.position is None else f" in message {later.position}"
            where += f' of the session "{later.session}"' * (later.session != self._head.name)
            if later.kind == "retire":
                return f"lifted{where}"
            return f'replaced by "{one_line(later.value, 60)}"{where}'
        asked = self._last and self._last.question["time"]
        if fact.expires and moment(fact.expires) <= moment(asked or now()):
            return f"expired at {fact.expires}"
        return ""

    def _unprompted(self) -> Fate:
        if self._last:
            return Fate("no prompt", f"it was added after prompt {self._last.number}, the last")
        if not self._head.state.prompts:
            return Fate("no prompt", "the session has not built one yet")
        reason = "the last one is not kept, because reports_kept is 0 or something was forgotten"
        return Fate("no prompt", reason, "reports_kept")

    def _in_other_task(self, task: str) -> Fate:
        reason = f"it belongs to {_task_name(task)}, and prompts in {_task_name(self._task)}"
        return Fate("other task", f"{reason} leave that out; switch_task() goes back to it")

    def _out_of_reach(self, said: Said) -> Fate | None:
        if said.branch:
            return Fate("set aside", "an edit or a rollback took it out of the conversation")
        if said.task != self._task and said.role != "system":
            return self._in_other_task(said.task)
        if not self._last:
            return self._unprompted()
        if said.session == self._head.name:
            later = said.position >= self._unchanged(self._last)
        else:
            later = moment(said.time) >= moment(self._last.time) + _SECOND
        return self._unprompted() if later else None

    def _unchanged(self, last: KeptPrompt) -> int:
        """The position up to which the log is as that prompt saw it."""
        if last.epoch == self._head.epoch:
            return last.length
        before, position = self._head.state.rewound or (None, 0)
        return min(position, last.length) if before is not None else 0

    def _fate_of_message(self, said: Said) -> Fate | None:
        if (fate := self._out_of_reach(said)) or not (self._last and self._recall):
            return fate
        if said.role == "system":
            return Fate("superseded", f"another system prompt is used than {self._name(said)}")
        if said.session == self._head.name:
            for note in self._last.report.notes:
                if _cuts(note, said.position):
                    reason = f"message {said.position} was {note.action}: {note.reason}"
                    return Fate("cut", reason, note.setting)
            asked_at = self._last.question["position"]
            if said.position in (asked_at, *self._last.report.positions):
                return None
        return self._recall.fate(said)

    def _fate_of_fact(self, found: Anchored) -> Fate | None:
        fact, last = found.fact, self._last
        if fact.task is not None and fact.task != self._task:
            return self._in_other_task(fact.task)
        if not last:
            return self._unprompted()
        if fact.session == self._head.name:
            if found.number >= last.facts:
                return self._unprompted()
            if fact.position in last.report.positions:
                return None
        elif found.recorded >= (moment(last.time) + _SECOND).timestamp():
            return self._unprompted()
        if fact.key in last.report.facts:
            return None
        subject = f"{fact.kind}: {statement(fact)[:200]}"
        named = any(note.subject == subject for note in last.report.notes)
        if named or fact.kind not in ("value", "entity") or fact in self._latest_values(last):
            reason = f"it is anchored as a {fact.kind}, but the facts outgrow their share"
            return Fate("cut", f"{reason} and others come first", "facts_share")
        if fact.kind == "value":
            reason = "it is not among the latest values, and does not bear on the question"
            return Fate("not recalled", reason, "entities")
        return None

    def _latest_values(self, last: KeptPrompt) -> list[Fact]:
        """Those that a prompt shows whatever the question, if it has the room."""
        count, name = last.policy.entities, self._head.name
        values = self._book.latest_values(Occasion(name, last.task), 5 * count)
        older = [v for v in values if v.session != name or v.position not in last.report.positions]
        return older[:count]

    def _fate_of_summary(self, summary: Summary) -> Fate:
        """For a text that only a summary has: a model's words, or those of a compact snapshot."""
        if summary.task != self._task:
            return self._in_other_task(summary.task)
        if not self._last:
            return self._unprompted()
        if self._last.policy.mode not in ("compress", "auto"):
            return Fate("cut", f"{self._last.policy.mode} mode sends no summaries", "mode")
        if any(
            start <= summary.start
            and summary.end <= end
            and end - start > summary.end - summary.start
            for start, end in self._last.report.summaries
        ):
            reason = f"the summary of {_span(summary)} was merged into one that leaves it out"
            return Fate("cut", reason, "summary_merge")
        return Fate("cut", "the summaries outgrow the room that they have", "summary_share")


def _cuts(note: Note, position: int) -> bool:
    if note.start is None or note.end is None or not note.start <= position < note.end:
        return False
    # Falling behind the recent turns is no cut: from then on it is recall's to bring back.
    own = note.subject.startswith("message") and note.setting != "recent_share"
    return own and note.action in ("left out", "folded", "clipped")


def _span(summary: Summary) -> str:
    return f"messages {summary.start} to {summary.end - 1}"


def _task_name(task: str) -> str:
    return f'the task "{task}"' if task else "the first task"
