"""The wire formats of the strict server: OpenAI's chat completions and Anthropic's messages."""

import base64
import hashlib
import json
import re


class Refusal(Exception):
    def __init__(self, reason, body=None, status=400):
        super().__init__(reason)
        self.reason, self.body, self.status = reason, body, status


def _error(message, kind="invalid_request_error", **more):
    return {"error": {"message": message, "type": kind, **more}}


OVERFLOWS = {
    "openai": lambda window, used, output: _error(
        f"This model's maximum context length is {window} tokens. However, your messages resulted "
        f"in {used} tokens. Please reduce the length of the messages.",
        param="messages",
        code="context_length_exceeded",
    ),
    "anthropic": lambda window, used, output: AnthropicRoute.error(
        f"prompt is too long: {used} tokens > {window} maximum"
    ),
    "gemini": lambda window, used, output: {
        "error": {
            "code": 400,
            "message": f"The input token count ({used}) exceeds the maximum number of tokens "
            f"allowed ({window}).",
            "status": "INVALID_ARGUMENT",
        }
    },
    "mistral": lambda window, used, output: {
        "object": "error",
        "message": f"Prompt contains {used} tokens and 0 draft tokens, too large for model with "
        f"{window} maximum context length",
        "type": "invalid_request_message_error",
    },
    "vllm": lambda window, used, output: _error(
        f"This model's maximum context length is {window} tokens. However, you requested "
        f"{used + output} tokens ({used} in the messages, {output} in the completion).",
        "BadRequestError",
        code=400,
    ),
    "llama.cpp": lambda window, used, output: _error(
        f"request ({used} tokens) exceeds the available context size ({window} tokens), "
        "try increasing it",
        "exceed_context_size_error",
        code=400,
        n_prompt_tokens=used,
        n_ctx=window,
    ),
    "bedrock": lambda window, used, output: {
        "__type": "ValidationException",
        "message": "Input is too long for requested model.",
    },
    "no numbers": lambda window, used, output: _error(
        "Your input exceeds the context window of this model.", code="context_length_exceeded"
    ),
}


def _pieces(text):
    """Short enough that a marker in a reply is split across chunks."""
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _breakpoints(value):
    if isinstance(value, dict):
        return bool(value.get("cache_control")) + _breakpoints(list(value.values()))
    return sum(map(_breakpoints, value)) if isinstance(value, list) else 0


def _allow(where, found, allowed):
    if unknown := set(found) - allowed:
        raise Refusal(f"{where}: {sorted(unknown, key=str)} not permitted")


_OPENAI_KEYS = {
    "assistant": {"tool_calls", "function_call", "refusal", "audio", "reasoning_content"},
    "tool": {"tool_call_id"},
}
_OPENAI_BLOCKS = {"user": {"image_url", "input_audio", "file"}, "assistant": {"refusal"}}


class OpenAIRoute:
    name = overflow = "openai"
    error = staticmethod(_error)

    @staticmethod
    def normalise(raw):
        messages = [
            {**message, "role": "system"} if message["role"] == "developer" else message
            for message in raw["messages"]
        ]
        return messages, raw.get("tools") or []

    @staticmethod
    def check(request):
        if _breakpoints(request.raw):
            raise Refusal("Unknown parameter: cache_control")
        for index, message in enumerate(request.raw["messages"]):
            where, role = f"messages.{index}", message["role"]
            _allow(where, message, {"role", "content", "name"} | _OPENAI_KEYS.get(role, set()))
            if isinstance(message.get("content"), list):
                kinds = [block.get("type") for block in message["content"]]
                _allow(f"{where}.content", kinds, {"text"} | _OPENAI_BLOCKS.get(role, set()))
            # In thinking mode, DeepSeek asks for it with every call, even if it is empty.
            lacking = message.get("tool_calls") and "reasoning_content" not in message
            if lacking and request.model.startswith("deepseek"):
                raise Refusal("The `reasoning_content` in the thinking mode must be passed back.")

    @staticmethod
    def completion(request, reply, calls, usage, reply_id):
        message = {"role": "assistant", "content": reply.text or (None if calls else "")}
        if reply.thinking or request.model.startswith("deepseek"):
            message["reasoning_content"] = reply.thinking
        if calls:
            message["tool_calls"] = [wire_call(*call) for call in calls]
        reason = "tool_calls" if calls else "stop"
        return {
            "id": reply_id,
            "object": "chat.completion",
            "created": 1,
            "model": request.raw["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": usage[0],
                "completion_tokens": usage[1],
                "total_tokens": sum(usage),
                "prompt_tokens_details": {"cached_tokens": request.cached},
            },
        }

    @staticmethod
    def events(request, body):
        def chunk(choices, usage=None):
            data = {**body, "object": "chat.completion.chunk", "choices": choices, "usage": usage}
            return f"data: {json.dumps(data)}\n\n"

        def delta(change, reason=None):
            return chunk([{"index": 0, "delta": change, "finish_reason": reason}])

        choice = body["choices"][0]
        yield delta({"role": "assistant", "content": ""})
        for key in ("reasoning_content", "content"):
            for piece in _pieces(choice["message"].get(key) or ""):
                yield delta({key: piece})
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
            yield delta({"tool_calls": [opening]})
            for piece in _pieces(call["function"]["arguments"]):
                yield delta({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield delta({}, choice["finish_reason"])
        if (request.raw.get("stream_options") or {}).get("include_usage"):
            yield chunk([], body["usage"])
        yield "data: [DONE]\n\n"


def wire_call(call_id, name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"id": call_id, "type": "function", "function": function}


_ANTHROPIC_BLOCKS = {
    "user": {"text", "image", "document", "tool_result"},
    "assistant": {"text", "thinking", "redacted_thinking", "tool_use"}
    | {"server_tool_use", "web_search_tool_result"},
}


class AnthropicRoute:
    name = overflow = "anthropic"

    @staticmethod
    def error(message):
        return {"type": "error", **_error(message)}

    @staticmethod
    def normalise(raw):
        messages = (
            [{"role": "system", "content": _plain(raw["system"])}] if raw.get("system") else []
        )
        for message in raw["messages"]:
            messages.extend(_split(message["role"], _plain(message["content"])))
        tools = [
            {
                "type": "function",
                "function": {
                    "name": tool["name"],
                    "description": tool.get("description", ""),
                    "parameters": tool.get("input_schema", {}),
                },
            }
            for tool in raw.get("tools") or []
        ]
        return messages, tools

    @staticmethod
    def check(request):
        if (found := _breakpoints(request.raw)) > 4:
            raise Refusal(f"A maximum of 4 blocks with cache_control may be given. Found {found}.")
        for index, message in enumerate(request.raw["messages"]):
            where = f"messages.{index}"
            _allow(where, message, {"role", "content"})
            _allow(f"{where}.role", [message["role"]], set(_ANTHROPIC_BLOCKS))
            kinds = [block.get("type") for block in _plain(message["content"])]
            _allow(f"{where}.content", kinds, _ANTHROPIC_BLOCKS[message["role"]])
            if "tool_result" in kinds[kinds.count("tool_result") :]:
                raise Refusal(f"{where}: tool_result blocks must come first")
            for block in message["content"] if "thinking" in kinds else []:
                if block["type"] == "thinking":
                    _allow(f"{where}.thinking", block, {"type", "thinking", "signature"})
        _check_lifetimes(request.raw)
        _check_server_tools(request.messages)
        check_thinking(request, request.raw.get("thinking"))

    @staticmethod
    def completion(request, reply, calls, usage, reply_id):
        content = []
        if reply.thinking:
            signature = _signature(request, len(request.messages), reply.thinking)
            content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
        content += reply.hosted
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        for call_id, name, arguments in calls:
            content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        return {
            "id": reply_id,
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage[0] - request.cached,
                "cache_read_input_tokens": request.cached,
                "output_tokens": usage[1],
            },
        }

    @staticmethod
    def events(request, body):
        def event(kind, **data):
            return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"

        usage = {**body["usage"], "output_tokens": 0}
        opening = {**body, "content": [], "stop_reason": None, "usage": usage}
        yield event("message_start", message=opening)
        for index, block in enumerate(body["content"]):
            empty, deltas = _streamed(block)
            yield event("content_block_start", index=index, content_block=empty)
            for delta in deltas:
                yield event("content_block_delta", index=index, delta=delta)
            yield event("content_block_stop", index=index)
        ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
        yield event("message_delta", delta=ending, usage=body["usage"])
        yield event("message_stop")


def _plain(content):
    """Content as blocks, without breakpoints: moving one is no change to a prompt."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [{key: block[key] for key in block if key != "cache_control"} for block in content]


def _split(role, blocks):
    """One Anthropic message as OpenAI messages."""
    results = [block for block in blocks if block.get("type") == "tool_result"]
    uses = [block for block in blocks if block.get("type") == "tool_use"]
    rest = [block for block in blocks if block.get("type") not in ("tool_result", "tool_use")]
    for result in results:
        content = _plain(result.get("content", ""))
        yield {"role": "tool", "tool_call_id": result["tool_use_id"], "content": content}
    if uses:
        calls = [wire_call(use["id"], use["name"], use["input"]) for use in uses]
        yield {"role": role, "content": rest, "tool_calls": calls}
    elif rest or not results:
        yield {"role": role, "content": rest}


def _blocks(message):
    return message["content"] if isinstance(message["content"], list) else []


def _check_lifetimes(raw):
    marked = [
        raw.get("tools"),
        raw.get("system"),
        raw["messages"],
        {"last": raw.get("cache_control")},
    ]
    controls = re.findall(r'"(?:cache_control|last)": (\{.*?\})', json.dumps(marked))
    hours = ['"1h"' in control for control in controls]
    if hours != sorted(hours, reverse=True):
        raise Refusal("a ttl='1h' cache_control block must not come after a ttl='5m' block")


def _check_server_tools(messages):
    """Only the last reply may hold a call that the server has yet to answer."""
    replies = [_blocks(message) for message in messages if message["role"] == "assistant"]
    blocks = [block for reply in replies for block in reply]
    uses = {block["id"] for block in blocks if block["type"] == "server_tool_use"}
    results = {block["tool_use_id"] for block in blocks if "tool_use_id" in block}
    pending = {block.get("id") for reply in replies[-1:] for block in reply}
    if alone := (results - uses) | (uses - results - pending):
        raise Refusal(f"{sorted(alone)}: a server tool's use and its result must come together")


def check_thinking(request, setting):
    messages = request.messages
    for index, message in enumerate(messages):
        for block in _blocks(message):
            signature = _signature(request, index, block.get("thinking"))
            if block["type"] == "thinking" and block.get("signature") != signature:
                raise Refusal(f"message {index}: Invalid `signature` in `thinking` block")
    if (setting or {}).get("type") == "enabled" and messages[-1]["role"] == "tool":
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        if not any("thinking" in block["type"] for block in _blocks(messages[asked + 1])[:1]):
            raise Refusal("Expected `thinking` or `redacted_thinking`, but found `tool_use`.")


def _signature(request, place, thinking):
    """Claude 4 signs the thinking alone. Later models sign all that came before it too."""
    before = [] if "sonnet-4" in request.model else [request.tools, request.messages[:place]]
    signed = json.dumps([before, thinking], sort_keys=True).encode()
    return base64.b64encode(hashlib.sha256(signed).digest()).decode()


def _streamed(block):
    """A block as it opens, and the deltas that fill it."""
    kind = block["type"]
    if kind == "web_search_tool_result":
        return block, []
    if kind in ("tool_use", "server_tool_use"):
        pieces = _pieces(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return {**block, "input": {}}, deltas
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
    if kind == "thinking":
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {"type": kind, "thinking": "", "signature": ""}, deltas
    return {"type": kind, "text": ""}, deltas
