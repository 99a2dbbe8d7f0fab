"""LangChain's content blocks as OpenAI's, with what it takes to have them back as they were."""

from typing import Any

from ctxmode.messages import Block

_CALLS = frozenset({"tool_use", "tool_call", "invalid_tool_call", "function_call"})
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav"}


def neutral(content: list[Any], call_ids: set[str]) -> tuple[list[Any], dict[str, Block]]:
    """The neutral blocks, and by their place the originals of those that were changed.

    A block that repeats a tool call is taken out, or the call would be counted twice and could not
    be shortened. The original of a media block is kept without its payload.
    """
    blocks, originals = [], {}
    for place, block in enumerate(content):
        if not isinstance(block, dict):
            blocks.append(block)
        elif block.get("type") in _CALLS and block.get("call_id", block.get("id")) in call_ids:
            originals[str(place)] = block
        elif media := _media(block):
            blocks.append(media)
            originals[str(place)] = block | {_payload_key(block): ""}
        else:
            blocks.append(block)
    return blocks, originals


def restored(blocks: list[Any], originals: dict[str, Block]) -> list[Any]:
    content = list(blocks)
    for place in sorted(map(int, originals)):
        original = originals[str(place)]
        if original["type"] in _CALLS:
            content.insert(place, original)
        elif place < len(content) and (payload := _payload(content[place], original)):
            content[place] = original | {_payload_key(original): payload}
    return content


def _payload_key(block: Block) -> str:
    return "base64" if "base64" in block else "url"


def _media(block: Block) -> Block | None:
    """None unless it is one of LangChain's standard blocks, and OpenAI has a form for it."""
    kind, mime, key = block.get("type"), block.get("mime_type"), _payload_key(block)
    payload = block.get(key)
    if not (payload and isinstance(payload, str)) or (key == "base64" and not mime):
        return None
    url = payload if key == "url" else f"data:{mime};base64,{payload}"
    given = (block.get("extras") or {}) | block
    if kind == "image":
        detail = {"detail": given["detail"]} if "detail" in given else {}
        return {"type": "image_url", "image_url": {"url": url, **detail}}
    if kind == "file" and key == "base64":
        name = {"filename": given["filename"]} if "filename" in given else {}
        return {"type": "file", "file": {"file_data": url, **name}}
    if kind == "audio" and key == "base64":
        subtype = str(mime).rpartition("/")[2]
        audio = {"data": payload, "format": _AUDIO_FORMATS.get(subtype, subtype)}
        return {"type": "input_audio", "input_audio": audio}
    return None


def _payload(block: Any, original: Block) -> str | None:
    match block:
        case {"input_audio": {"data": str(data)}}:
            return data
        case {"image_url": {"url": str(url)}} | {"file": {"file_data": str(url)}}:
            inline = _payload_key(original) == "base64"
            return url.removeprefix(f"data:{original['mime_type']};base64,") if inline else url
    return None
