"""Fingerprints of a prompt's start, and the signed thinking that is bound to it.

A provider may refuse signed thinking once anything before it has changed. So a block is sent back
only where all before it is what the model saw when it wrote it.
"""

from collections.abc import Mapping, Sequence

from ctxmode.assembly.parts import Part, PartBuilder, without_reasoning
from ctxmode.assembly.report import note_on
from ctxmode.messages import REASONING_BLOCKS, Message, fingerprint


def is_signed(message: Message) -> bool:
    if message["role"] != "assistant":
        return False
    content = message["content"]
    return "thinking_blocks" in message or (
        isinstance(content, list)
        and any(
            block.get("type") in REASONING_BLOCKS
            and (block.keys() & {"signature", "data"} or "signature" in str(block.get("extras")))
            for block in content
        )
    )


def chained(
    parts: Sequence[Part], seed: str, sent: Mapping[str, str], untouched: bool, builder: PartBuilder
) -> tuple[list[Part], list[str]]:
    """The parts less any thinking that follows an edit, and a fingerprint up to each of them.

    `sent` has the fingerprint of the prompt that a reply answered, by the reply's position. For a
    reply that we did not prompt, the prompt has to be the log itself: `untouched`.
    """
    kept, chain = [], []
    link = seed
    for part in parts:
        if part.entries and is_signed(part.message):
            position = part.entries[0].position
            seen = sent.get(str(position))
            if seen != link and (seen is not None or not untouched):
                reason = "its signed thinking is bound to a prompt that has changed since"
                note = note_on(position, "folded", reason)
                part = builder.changed(part, without_reasoning(part.message), note)
        untouched = untouched and not part.notes
        link = fingerprint(link + part.digest)
        kept.append(part)
        chain.append(link)
    return kept, chain
