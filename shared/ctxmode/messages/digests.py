"""Telling whether two messages say the same."""

import hashlib
import json
from typing import Any

from ctxmode.messages.calls import as_function, given_calls
from ctxmode.messages.content import Message, role_of

# Digests are stored, so what they cover can never change, whatever `blocks` comes to recognise.
_DIGEST_TEXT = ("text", "input_text", "output_text")
_DIGEST_SKIPS = (*_DIGEST_TEXT, "thinking", "redacted_thinking", "reasoning")


def digest(message: Message) -> str:
    """A fingerprint of what a message says.

    Ids, times, reasoning and the spelling of arguments are left out: they change when a message
    passes through a framework, and that is no edit. A reply that the application was given in
    other words than the log has, such as without its state marker, has those under `shown_as`.
    """
    text, others = message.get("content") or "", []
    if not isinstance(text, str):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in text]
        others = [block for block in blocks if block.get("type") not in _DIGEST_SKIPS]
        text = "\n".join(block["text"] for block in blocks if block.get("type") in _DIGEST_TEXT)
    if isinstance(shown := message.get("shown_as"), str):
        text = shown
    given = given_calls(message) if message["role"] == "assistant" else ()
    functions = (as_function(call)["function"] for call in given)
    calls = [[function["name"], _parsed(function["arguments"])] for function in functions]
    said = f"{role_of(message)}\0{text.strip()}"
    if others or calls:
        said += json.dumps([others, calls], sort_keys=True)
    return fingerprint(said)


def _parsed(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments


def fingerprint(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=12).hexdigest()
