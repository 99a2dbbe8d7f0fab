"""The one shape that every provider accepts.

At most one system message, first. Then a user turn, and strict alternation. Every call id once.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ctxmode.assembly.parts import Part, PartBuilder, with_text_before
from ctxmode.blocks import hosted_link
from ctxmode.messages import Message, blocks_of, fingerprint


def shaped(parts: Iterable[Part], builder: PartBuilder) -> list[Part]:
    merged: list[Part] = []
    for role, group in groupby(parts, lambda part: part.role):
        run = list(group)
        merged += run if role == "tool" or len(run) == 1 else [_merged(run, builder)]
    return _with_unique_ids(_with_hosted_pairs(merged, builder), builder)


def _merged(run: Sequence[Part], builder: PartBuilder) -> Part:
    """Neighbours of one role as one message. Only the last of them can have calls."""
    messages = [part.message for part in run]
    if len({message.get("name") for message in messages}) > 1:
        messages = [_signed(message) for message in messages]
    contents = [message["content"] for message in messages if message["content"]]
    content: object = [block for message in messages for block in blocks_of(message)]
    if all(isinstance(item, str) for item in contents):
        content = "\n\n".join(contents)
    entries = tuple(entry for part in run for entry in part.entries)
    notes = (note for part in run for note in part.notes)
    return builder.part(messages[-1] | {"content": content}, entries, *notes)


def _signed(message: Message) -> Message:
    unnamed = {key: value for key, value in message.items() if key != "name"}
    if "name" in message and message["content"]:
        return with_text_before(unnamed, f"{message['name']}:")
    return unnamed


def _with_hosted_pairs(parts: list[Part], builder: PartBuilder) -> list[Part]:
    """A hosted call can be answered in the next reply. If one of the two is gone, both go.

    The last reply may hold a call that the provider has yet to answer.
    """
    halves = {index: part.hosted for index, part in enumerate(parts) if part.hosted}
    if not halves:
        return parts
    present = {link for links in halves.values() for link in links}
    last = max(index for index, part in enumerate(parts) if part.role == "assistant")
    for index, links in halves.items():
        alone = {(id_, call) for id_, call in links if (id_, not call) not in present}
        if index == last and parts[-1].role == "tool":
            alone = {(id_, call) for id_, call in alone if not call}
        if alone:
            message = parts[index].message
            kept = [block for block in blocks_of(message) if hosted_link(block) not in alone]
            reply = builder.speaking(message | {"content": kept or None})
            parts[index] = builder.changed(parts[index], reply)
    return parts


def _with_unique_ids(parts: list[Part], builder: PartBuilder) -> list[Part]:
    seen: set[str] = set()
    for index, part in enumerate(parts):
        if not (calls := part.message.get("tool_calls")):
            continue
        renamed = []
        for number, call in enumerate(calls, 1):
            id_ = call["id"]
            while not id_.strip() or id_ in seen:
                # Nine letters and digits suit every provider, Mistral included.
                id_ = fingerprint(f"{id_} {part.entries[-1].position} {number}")[:9]
            seen.add(id_)
            renamed.append(call if id_ == call["id"] else call | {"id": id_})
            if id_ != call["id"]:
                result = parts[index + number]
                parts[index + number] = builder.changed(
                    result, result.message | {"tool_call_id": id_}
                )
        if renamed != calls:
            parts[index] = builder.changed(part, part.message | {"tool_calls": renamed})
    return parts
