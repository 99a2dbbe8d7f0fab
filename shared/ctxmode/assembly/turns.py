"""The log as turns: a user's message, and the rounds that answer it.

A round is an assistant message with exactly its tool results. A prompt is cut only between rounds,
so a call and its result stay or go together. What a log lacks for a valid round is filled in here,
and what has no place in one is left out; the log itself stays as it was given.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

from ctxmode import folding
from ctxmode.assembly.parts import Part, PartBuilder, outgoing, says_nothing
from ctxmode.assembly.report import Note, note_on
from ctxmode.assembly.shape import shaped
from ctxmode.blocks import is_text
from ctxmode.messages import Message, blocks_of, calls_of, is_own_words, sendable, text_of
from ctxmode.records import Entry


@dataclass(frozen=True)
class Round:
    parts: tuple[Part, ...]
    notes: tuple[Note, ...] = ()

    @cached_property
    def tokens(self) -> int:
        return sum(part.tokens for part in self.parts)

    @cached_property
    def tools(self) -> list[str]:
        """The tool behind each result."""
        return [call["function"]["name"] for call in calls_of(self.parts[0].message)]

    @property
    def start(self) -> int:
        return self.parts[0].entries[0].position

    @cached_property
    def end(self) -> int:
        return 1 + max(entry.position for part in self.parts for entry in part.entries)


@dataclass(frozen=True)
class Turn:
    start: int
    end: int
    opening: Part
    rounds: tuple[Round, ...] = ()
    notes: tuple[Note, ...] = ()
    closing: Part | None = None
    """Stands for a reply that never came, so that the next question is a message of its own."""

    @cached_property
    def parts(self) -> list[Part]:
        answers = (part for round_ in self.rounds for part in round_.parts)
        return [self.opening, *answers, *([self.closing] if self.closing else [])]

    @cached_property
    def tokens(self) -> int:
        return sum(part.tokens for part in self.parts)

    @cached_property
    def whole_positions(self) -> list[int]:
        """Those of the messages that it holds as they were given."""
        return [entry.position for part in self.parts if not part.notes for entry in part.entries]

    @cached_property
    def all_notes(self) -> list[Note]:
        return [*self.notes, *(note for round_ in self.rounds for note in round_.notes)]

    @property
    def answered(self) -> bool:
        return bool(self.rounds) and self.closing is None

    @property
    def question(self) -> Entry | None:
        """The user's own message, where the application has put notes beside it."""
        entries = self.opening.entries
        return next(filter(_is_own, entries), entries[-1] if entries else None)

    @cached_property
    def whole(self) -> bool:
        """Whether it holds each of its messages as it was given."""
        gaps = any(note.setting for note in self.notes)
        return not gaps and not any(part.notes for part in self.parts)


def turns_of(entries: Sequence[Entry], builder: PartBuilder) -> list[Turn]:
    groups: list[list[Entry]] = []
    for entry in entries:
        if (role := entry.role) == "system":
            continue
        asks = role == "user" and _has_content(entry, builder)
        if not groups or (asks and not _goes_with(groups[-1], entry)):
            groups.append([])
        groups[-1].append(entry)
    return [
        builder.remember(
            ("turn", group[0].position, group[-1].position), partial(_turn, group, builder)
        )
        for group in groups
    ]


def _has_content(entry: Entry, builder: PartBuilder) -> bool:
    if isinstance(content := entry.message.get("content"), str):
        return bool(content) and not content.isspace()
    return bool(_part(entry, builder).message["content"])


def _is_own(entry: Entry) -> bool:
    return is_own_words(entry.message)


def _goes_with(group: Sequence[Entry], entry: Entry) -> bool:
    """A note that the application puts before or after a question is no turn of its own."""
    if any(earlier.role != "user" for earlier in reversed(group)):
        return False
    return not (_is_own(entry) and any(map(_is_own, group)))


def as_past(history: Sequence[Turn], current: Turn, builder: PartBuilder) -> list[Turn]:
    """Without written reasoning, and with no unanswered question left to run into the next."""
    turns = []
    for turn, following in pairwise([*history, current]):
        if turn.rounds:
            key = ("past turn", turn.start, turn.end)
            turns.append(builder.remember(key, partial(_without_thoughts, turn, builder)))
        elif not _is_question_before(turn, following):
            turns.append(turn)
        elif turn.opening.message != following.opening.message:
            turns.append(replace(turn, closing=builder.filler("assistant", "no_reply")))
    return turns


def _without_thoughts(turn: Turn, builder: PartBuilder) -> Turn:
    rounds = (
        replace(round_, parts=(builder.without_thoughts(round_.parts[0]), *round_.parts[1:]))
        for round_ in turn.rounds
    )
    return replace(turn, rounds=tuple(rounds))


def veiled(turn: Turn, veil: Callable[[Entry], Message], builder: PartBuilder) -> Turn:
    """A past turn without what the user has asked to have forgotten."""

    def covered(part: Part) -> Part:
        for entry in part.entries:
            if (message := veil(replace(entry, message=part.message))) != part.message:
                note = note_on(
                    entry.position, "folded", "the user asked to have some of it forgotten"
                )
                part = builder.changed(part, message, note)
        return part

    def make() -> Turn:
        rounds = (replace(one, parts=tuple(map(covered, one.parts))) for one in turn.rounds)
        return replace(turn, opening=covered(turn.opening), rounds=tuple(rounds))

    return builder.remember(("veiled", turn.start, turn.end, turn.closing is None), make)


def _is_question_before(first: Turn, second: Turn) -> bool:
    """In a group, one speaker's message after another's is the talk going on."""
    said = [turn.question for turn in (first, second) if turn.question and _is_own(turn.question)]
    return len(said) == 2 and said[0].message.get("name") == said[1].message.get("name")


def _part(entry: Entry, builder: PartBuilder) -> Part:
    return builder.remember(
        ("part", entry.position), lambda: builder.part(outgoing(entry), (entry,))
    )


def _turn(entries: list[Entry], builder: PartBuilder) -> Turn:
    asked: list[Part] = []
    notes: list[Note] = []
    groups: list[list[Entry]] = []
    for entry in entries:
        if entry.role == "tool" and groups:
            groups[-1].append(entry)
        elif entry.role == "tool":
            notes.append(_orphan(entry))
        elif says_nothing(_part(entry, builder).message):
            notes.append(note_on(entry.position, "left out", "it is empty"))
        elif entry.role == "user":
            asked.append(_part(entry, builder))
        else:
            groups.append([entry])
    rounds = tuple(
        builder.remember(("round", g[0].position, g[-1].position), partial(_round, g, builder))
        for g in groups
    )
    ending = "result_is_reply" if entries[-1].message.get("return_direct") else "no_reply"
    return Turn(
        start=entries[0].position,
        end=entries[-1].position + 1,
        opening=shaped(asked, builder)[0] if asked else builder.filler("user", "start"),
        rounds=rounds,
        notes=tuple(notes),
        closing=builder.filler("assistant", ending) if rounds and rounds[-1].tools else None,
    )


def _orphan(entry: Entry) -> Note:
    return note_on(entry.position, "left out", "it is a tool result without a call before it")


def _round(entries: list[Entry], builder: PartBuilder) -> Round:
    reply = _part(entries[0], builder)
    calls = calls_of(reply.message)
    paired, orphans = _pair([call["id"] for call in calls], entries[1:])
    notes = [_orphan(entry) for entry in orphans]
    parts = [reply]
    for call, entry in zip(calls, paired, strict=True):
        if entry is None:
            reason = f"its call to {call['function']['name']} has no result, so one is filled in"
            notes.append(note_on(entries[0].position, "repaired", reason))
            parts.append(builder.filler("tool", "no_result", tool_call_id=call["id"]))
        else:
            parts.append(_result(entry, call, builder))
    return Round(tuple(parts), tuple(notes))


def _pair(ids: list[str], results: list[Entry]) -> tuple[list[Entry | None], list[Entry]]:
    """Each call's result, by id and then by order; and the results that answer no call."""
    waiting: dict[str, list[Entry]] = {}
    for entry in reversed(results):
        waiting.setdefault(sendable(entry.message.get("tool_call_id") or ""), []).append(entry)
    paired = [waiting[id_].pop() if waiting.get(id_) else None for id_ in ids]
    rest = {entry.position: entry for queue in waiting.values() for entry in queue}
    any_id = iter(sorted(rest))
    no_id = (entry.position for entry in reversed(waiting.get("", [])))
    for index, id_ in enumerate(ids):
        if paired[index] is None:
            # Order decides only where the call or the result has no id to go by.
            choices = (position for position in (no_id if id_ else any_id) if position in rest)
            paired[index] = rest.pop(next(choices, -1), None)
    return paired, [rest[position] for position in sorted(rest)]


def _result(entry: Entry, call: Message, builder: PartBuilder) -> Part:
    message = outgoing(entry) | {"tool_call_id": call["id"]}
    tool, text = call["function"]["name"], text_of(message)
    notes = []
    if tool in builder.policy.tool_fields or tool in builder.policy.tool_formatters:
        setting = "tool_fields" if tool in builder.policy.tool_fields else "tool_formatters"
        try:
            shown = sendable(folding.present(tool, text, builder.policy))
        except Exception as error:  # noqa: BLE001 - the formatter is the application's
            reason = f"the formatter for {tool} raised {type(error).__name__}"
            notes.append(note_on(entry.position, "fallback", reason, setting))
        else:
            if shown != text:
                message["content"] = _with_text(message, shown)
                notes.append(note_on(entry.position, "folded", f"{setting} names {tool}", setting))
    message["content"] = message["content"] or builder.words("fillers", "empty_result")
    return builder.part(message, (entry,), *notes)


def _with_text(message: Message, text: str) -> object:
    others = [block for block in blocks_of(message) if not is_text(block)]
    if not text.strip():
        return others
    return [{"type": "text", "text": text}, *others] if others else text
