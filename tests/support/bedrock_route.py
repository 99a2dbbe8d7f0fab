"""Bedrock's Converse API in front of Claude. It does not stream here."""

import base64

from tests.support.routes import AnthropicRoute, Refusal, check_thinking

_REDACTED = b"\xff\x00 redacted"


def _anthropic(block):
    """A block as Anthropic's own API has it."""
    ((kind, value),) = block.items()
    if kind == "toolUse":
        return {"type": "tool_use", "id": value["toolUseId"], **value}
    if kind == "toolResult":
        content = [_anthropic(inner) for inner in value["content"]]
        return {"type": "tool_result", "tool_use_id": value["toolUseId"], "content": content}
    if kind == "image":
        if not base64.b64decode(value["source"]["bytes"]).startswith(b"\x89PNG"):
            raise Refusal("Could not process image")
        return {"type": "image"}
    if kind == "reasoningContent" and "redactedContent" in value:
        if base64.b64decode(value["redactedContent"]) != _REDACTED:
            raise Refusal("Invalid `data` in `redacted_thinking` block")
        return {"type": "redacted_thinking"}
    if kind == "reasoningContent":
        said = value["reasoningText"]
        return {"type": "thinking", "thinking": said["text"], "signature": said.get("signature")}
    return {"type": kind, kind: value}


class BedrockRoute:
    name = overflow = "bedrock"

    @staticmethod
    def error(message):
        return {"__type": "ValidationException", "message": message}

    @staticmethod
    def normalise(raw):
        messages = [
            {"role": message["role"], "content": [*map(_anthropic, message["content"])]}
            for message in raw["messages"]
        ]
        system = [*map(_anthropic, raw.get("system") or [])]
        normal, _ = AnthropicRoute.normalise({"system": system, "messages": messages})
        return normal, raw.get("toolConfig", {}).get("tools", [])

    @staticmethod
    def check(request):
        check_thinking(request, request.raw.get("additionalModelRequestFields", {}).get("thinking"))

    @staticmethod
    def completion(request, reply, calls, usage, reply_id):
        content = []
        for block in AnthropicRoute.completion(request, reply, calls, usage, reply_id)["content"]:
            if block["type"] == "thinking":
                said = {"text": block["thinking"], "signature": block["signature"]}
                content.append({"reasoningContent": {"reasoningText": said}})
                if "secret" in block["thinking"]:
                    sealed = base64.b64encode(_REDACTED).decode()
                    content.append({"reasoningContent": {"redactedContent": sealed}})
            elif block["type"] == "tool_use":
                use = {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}
                content.append({"toolUse": use})
            else:
                content.append({"text": block["text"]})
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "tool_use" if calls else "end_turn",
            "metrics": {"latencyMs": 1},
            "usage": {
                "inputTokens": usage[0] - request.cached,
                "cacheReadInputTokens": request.cached,
                "outputTokens": usage[1],
                "totalTokens": sum(usage),
            },
        }
