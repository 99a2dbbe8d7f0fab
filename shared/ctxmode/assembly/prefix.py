"""Fingerprints of a prompt's start, and Claude's signed thinking, which two rules bind to it.

Newer models refuse a thinking block once anything before it has changed, so it is sent back only
where all before it is what the model saw. And a turn whose tool loop is running has to open with
thinking. When folding leaves a loop without that, the loop is closed by a short reply and a request
to go on. The model then opens a new turn, and thinks afresh.
"""

from collections.abc import Mapping, Sequence

from ctxmode.assembly import replies
from ctxmode.assembly.parts import Part, PartBuilder
from ctxmode.assembly.report import note_on
from ctxmode.messages import fingerprint


def chained(
    parts: Sequence[Part],
    seed: str,
    sent: Mapping[str, str],
    untouched: bool,
    builder: PartBuilder,
    opening: Part | None = None,
) -> tuple[list[Part], list[str]]:
    """The parts as Claude's thinking allows them, and a fingerprint up to each of them.

    `sent` has the fingerprint of the prompt that a reply answered, by the reply's position. For a
    reply that we did not prompt, the prompt has to be the log itself: `untouched`. `opening` is the
    first reply of the running turn, whether or not it is among the parts.
    """
    kept: list[Part] = []
    chain = [seed]

    def add(*more: Part) -> None:
        for part in more:
            kept.append(part)
            chain.append(fingerprint(chain[-1] + part.digest))

    running = _loop_start(parts) if opening and opening.signed else len(parts)
    opened = False
    for index, part in enumerate(parts):
        if part.signed:
            after_result = bool(kept) and kept[-1].role == "tool"
            pause = _pause(builder) if after_result else ()
            seen = sent.get(str(part.entries[0].position))
            if after_result and seen == _link(chain[-1], pause):
                add(*pause)
            elif not replies.is_bound(part.entries[0]):
                add(*pause if index > running and not opened else ())
            elif seen != chain[-1] and (seen is not None or not untouched):
                part = _without_thinking(part, builder)
            opened = opened or (index >= running and part.signed)
        untouched = untouched and not part.notes
        add(part)
    if running < len(parts) and not opened:
        add(*_pause(builder))
    return kept, chain[1:]


def _loop_start(parts: Sequence[Part]) -> int:
    """Where the replies to the last question begin."""
    asked = (index for index in range(len(parts) - 1, -1, -1) if parts[index].role == "user")
    return next(asked, len(parts) - 1) + 1


def _pause(builder: PartBuilder) -> tuple[Part, ...]:
    return builder.remember(
        "pause", lambda: (builder.filler("assistant", "paused"), builder.filler("user", "resume"))
    )


def _link(link: str, parts: Sequence[Part]) -> str:
    for part in parts:
        link = fingerprint(link + part.digest)
    return link


def _without_thinking(part: Part, builder: PartBuilder) -> Part:
    position = part.entries[0].position

    def make() -> Part:
        reason = "its signed thinking is bound to a prompt that has changed since"
        message = replies.without_reasoning(part.message)
        return builder.changed(part, message, note_on(position, "folded", reason))

    return builder.remember(("without thinking", position, part.digest, part.notes), make)
