"""Gemini's thought signatures, kept on a call where its OpenAI-compatible endpoint has them."""

from ctxmode.messages import Call, detail


def signed_call(call: Call, signature: object) -> Call:
    """`signature` is base64."""
    if not (signature and isinstance(signature, str)):
        return call
    return call | {"extra_content": {"google": {"thought_signature": signature}}}


def signature_of(call: Call) -> str | None:
    signature = detail(call, "extra_content", "google", "thought_signature")
    return signature if isinstance(signature, str) else None
