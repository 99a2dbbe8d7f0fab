"""Following a text from each of its places to one prompt."""

from collections.abc import Iterator

from ctxmode.assembly.anchors import statement
from ctxmode.assembly.rendering import one_line
from ctxmode.assembly.report import Note
from ctxmode.explain.explanation import Fate, Finding
from ctxmode.explain.past import PastPrompt
from ctxmode.explain.phrase import Phrase
from ctxmode.explain.places import Places, Said
from ctxmode.explain.recalled import Recalled
from ctxmode.messages import moment, now
from ctxmode.records import Fact, Summary
from ctxmode.runtime.view import ReadView


class Inquiry:
    def __init__(self, view: ReadView, places: Places, prompt: PastPrompt | None) -> None:
        self._head = view.head
        self._places = places
        self._phrase = places.phrase
        self._prompt = prompt
        self._task = prompt._found.task if prompt else view.head.state.task
        self._recall = prompt and Recalled(view, prompt)

    def findings(self) -> Iterator[Finding]:
        for said in self._places.messages:
            where = f"{self._name(said)} ({said.role}, {said.time[:10]})"
            detail = f"{where}: {self._phrase.quote(said.text)}"
            yield Finding("stored", detail, said.session, said.position)
        for fact in self._places.facts:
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
        """Why the text is not in the prompt. None if it stands only in the question."""
        about = [fact for fact in self._places.facts if self._is_about(fact)]
        current = [fact for fact in about if not self._ending(fact)]
        if about and not current:
            fact = about[-1]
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
        if (later := fact.superseded_by) and not self._is_news_to_an_old_prompt(later):
            where = "" if later.position is None else f" in message {later.position}"
            where += f' of the session "{later.session}"' * (later.session != self._head.name)
            if later.kind in ("retire", "forget"):
                return f"lifted{where}"
            return f'replaced by "{one_line(later.value, 60)}"{where}'
        asked = self._prompt and self._prompt._found.asked_time
        if fact.expires and moment(fact.expires) <= moment(asked or now()):
            return f"expired at {fact.expires}"
        return ""

    def _is_news_to_an_old_prompt(self, fact: Fact) -> bool:
        prompt = self._prompt
        if prompt is None or prompt.number == self._head.state.prompts:
            return False
        return self._came_after(prompt, fact.session, fact.position, fact.time)

    def _came_after(
        self, prompt: PastPrompt, session: str, position: int | None, time: str
    ) -> bool:
        found = prompt._found
        said_later = bool(time) and moment(time) > moment(prompt.time)
        if session != self._head.name or position is None:
            return said_later
        if position >= found.length or found.epoch == self._head.epoch:
            return position >= found.length
        # The log was rewritten since, and only the last rewriting is known to the position.
        epoch, kept_up_to = self._head.state.rewound or (None, 0)
        return position >= kept_up_to if epoch == found.epoch else said_later

    def _unprompted(self) -> Fate:
        if self._prompt:
            last = ", the last" if self._prompt.number == self._head.state.prompts else ""
            return Fate("no prompt", f"it was added after prompt {self._prompt.number}{last}")
        if not self._head.state.prompts:
            return Fate("no prompt", "the session has not built one yet")
        reason = "the last one is not kept"
        return Fate("no prompt", reason, "reports_kept")

    def _in_other_task(self, task: str) -> Fate:
        reason = f"it belongs to {_task_name(task)}, and prompts in {_task_name(self._task)}"
        return Fate("other task", f"{reason} leave that out; switch_task() goes back to it")

    def _out_of_reach(self, said: Said) -> Fate | None:
        if said.branch:
            return Fate("set aside", "an edit or a rollback took it out of the conversation")
        if said.task != self._task and said.role != "system":
            return self._in_other_task(said.task)
        if not self._prompt or self._came_after(
            self._prompt, said.session, said.position, said.time
        ):
            return self._unprompted()
        return None

    def _fate_of_message(self, said: Said) -> Fate | None:
        if (fate := self._out_of_reach(said)) or not (self._prompt and self._recall):
            return fate
        if said.role == "system":
            return Fate("superseded", f"another system prompt is used than {self._name(said)}")
        if said.session == self._head.name:
            for note in self._prompt.report.notes:
                if _cuts(note, said.position):
                    reason = f"message {said.position} was {note.action}: {note.reason}"
                    return Fate("cut", reason, note.setting)
            asked_at = self._prompt._found.asked_at
            if said.position in (asked_at, *self._prompt.report.positions):
                return None
        return self._recall.fate(said)

    def _fate_of_fact(self, fact: Fact) -> Fate | None:
        prompt = self._prompt
        if fact.task is not None and fact.task != self._task:
            return self._in_other_task(fact.task)
        if not prompt:
            return self._unprompted()
        if fact.session == self._head.name and fact.position in prompt.report.positions:
            return None
        anchored = f"it is anchored as {'an' if fact.kind[0] in 'ae' else 'a'} {fact.kind}, but"
        match prompt._found.fact_fates.get(fact.id, ("",))[0]:
            case "no room":
                reason = f"{anchored} the facts outgrow their share and others come first"
                return Fate("cut", reason, "facts_share")
            case "does not apply":
                return Fate("not recalled", f"{anchored} it was meant for another occasion")
            case "too weak":
                return Fate("not recalled", f"{anchored} it does not bear on the question")
            case "outdated":
                return Fate("superseded", f"{anchored} it no longer held")
            case "":
                return self._fate_of_unweighed(fact, prompt, anchored)
        return None

    def _fate_of_unweighed(self, fact: Fact, prompt: PastPrompt, anchored: str) -> Fate | None:
        # Times are whole seconds, and every pin that a prompt has room for is weighed.
        just_pinned = fact.kind == "pin" and moment(fact.time) == moment(prompt.time)
        crowded = any(fate == "no room" for fate, _ in prompt._found.fact_fates.values())
        if self._came_after(prompt, fact.session, fact.position, fact.time):
            return self._unprompted()
        if crowded:
            reason = f"{anchored} the facts outgrow their share and others come first"
            return Fate("cut", reason, "facts_share")
        if fact.kind == "value":
            reason = "it is not among the latest values, and does not bear on the question"
            return Fate("not recalled", reason, "entities")
        return self._unprompted() if just_pinned else None

    def _fate_of_summary(self, summary: Summary) -> Fate:
        """For a text that only a summary has: a model's words, or those of a compact snapshot."""
        if summary.task != self._task:
            return self._in_other_task(summary.task)
        if not self._prompt:
            return self._unprompted()
        if self._prompt.policy.mode not in ("compress", "auto"):
            return Fate("cut", f"{self._prompt.policy.mode} mode sends no summaries", "mode")
        if any(
            start <= summary.start
            and summary.end <= end
            and end - start > summary.end - summary.start
            for start, end in self._prompt.report.summaries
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
