"""OpenAI's Responses API, with its rules on reasoning items and on each kind of call's output."""

import json

from tests.support.routes import OpenAIRoute, Refusal, wire_call

_OUTPUTS = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "computer_call": "computer_call_output",
}


def _items(raw):
    given = raw["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _content(parts):
    if isinstance(parts, str):
        return [{"type": "text", "text": parts}]
    return [
        {"type": "text", "text": part["text"]} if "text" in part else {"type": "image"}
        for part in (parts if isinstance(parts, list) else [parts])
    ]


def _call(item):
    if item["type"] == "custom_tool_call":
        custom = {"name": item["name"], "input": item["input"]}
        return {"id": item["call_id"], "type": "custom", "custom": custom}
    arguments = item.get("action") or json.loads(item["arguments"])
    return wire_call(item["call_id"], item.get("name", "computer"), arguments)


class ResponsesRoute:
    """An item's id says whether reasoning came before it: `msg_3_1_after_rs_3`."""

    name = "responses"
    overflow = "no numbers"
    error = staticmethod(OpenAIRoute.error)

    @staticmethod
    def normalise(raw):
        messages = []
        for item in _items(raw):
            kind, role = item.get("type", "message"), item.get("role", "assistant")
            if kind in _OUTPUTS.values():
                content = _content(item["output"])
                messages.append(
                    {"role": "tool", "tool_call_id": item["call_id"], "content": content}
                )
                continue
            if role != "assistant" or not messages or messages[-1]["role"] != role:
                messages.append({"role": "system" if role == "developer" else role, "content": []})
            if kind in _OUTPUTS:
                call = _call(item)
                messages[-1].setdefault("tool_calls", []).append(call)
            elif kind == "message":
                messages[-1]["content"] += _content(item["content"])
            else:
                messages[-1]["content"].append({"type": kind})
        return messages, raw.get("tools") or []

    @staticmethod
    def check(request):
        items, calls = _items(request.raw), {}
        ids = [item.get("id", "") for item in items]
        # LlamaIndex's client sends back no ids but the reasoning's, with or without ctxmode.
        tied = any("_after_" in id_ for id_ in ids)
        for index, item in enumerate(items):
            kind, needed = item.get("type"), ids[index].partition("_after_")[2]
            if needed and needed not in ids[:index]:
                raise Refusal(f"Item '{ids[index]}' was provided without its 'reasoning' item.")
            following = "".join(ids[index + 1 : index + 2])
            if kind == "reasoning" and tied and not following.endswith(ids[index]):
                raise Refusal(f"Item '{ids[index]}' was provided without its following item.")
            if kind in _OUTPUTS:
                calls[item["call_id"]] = _OUTPUTS[kind]
            elif kind in _OUTPUTS.values() and calls and calls.get(item["call_id"]) != kind:
                raise Refusal(f"No tool call found for {kind} with call_id {item['call_id']}.")
            if kind == "computer_call_output" and not item["output"]["image_url"].startswith(
                "data:"
            ):
                raise Refusal("Invalid 'image_url': expected a URL.")

    @staticmethod
    def completion(request, reply, calls, usage, reply_id):
        output, reasoning = [], f"rs_{reply_id}"
        if reply.hosted:
            output += [dict(item) for item in reply.hosted]
        if reply.text:
            text = {"type": "output_text", "text": reply.text, "annotations": []}
            output.append({"type": "message", "role": "assistant", "content": [text]})
        for call_id, name, arguments in calls:
            if name == "computer":
                call = {"type": "computer_call", "action": arguments, "pending_safety_checks": []}
            elif isinstance(arguments, str):
                call = {"type": "custom_tool_call", "name": name, "input": arguments}
            else:
                call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
            output.append(call | {"call_id": call_id})
        for number, item in enumerate(output):
            after = f"_after_{reasoning}" if reply.thinking else ""
            prefix = {"message": "msg", "image_generation_call": "ig"}.get(item["type"], "item")
            item |= {"id": f"{prefix}_{reply_id}_{number}{after}", "status": "completed"}
        if reply.thinking:
            summary = [{"type": "summary_text", "text": reply.thinking}]
            output.insert(0, {"type": "reasoning", "id": reasoning, "summary": summary})
        return {
            "id": f"resp_{reply_id}",
            "object": "response",
            "created_at": 1,
            "model": request.raw["model"],
            "status": "completed",
            "output": output,
            "usage": {
                "input_tokens": usage[0],
                "input_tokens_details": {"cached_tokens": request.cached},
                "output_tokens": usage[1],
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": sum(usage),
            },
        }

    @staticmethod
    def events(request, body):
        def event(kind, **data):
            data = {"type": f"response.{kind}", "sequence_number": 0, **data}
            return f"event: response.{kind}\ndata: {json.dumps(data)}\n\n"

        yield event("created", response=body | {"output": [], "usage": None})
        for index, item in enumerate(body["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            empty = {
                key: type(item[key])() for key in ("content", "summary", "arguments") if key in item
            }
            yield event("output_item.added", output_index=index, item=item | empty)
            for part in item.get("summary", ()):
                opened = part | {"text": ""}
                yield event("reasoning_summary_part.added", summary_index=0, part=opened, **at)
                yield event(
                    "reasoning_summary_text.delta", summary_index=0, delta=part["text"], **at
                )
            for part in item.get("content", ()):
                yield event("output_text.delta", content_index=0, delta=part["text"], **at)
                yield event("output_text.done", content_index=0, text=part["text"], **at)
            if "arguments" in item:
                yield event("function_call_arguments.delta", delta=item["arguments"], **at)
            yield event("output_item.done", output_index=index, item=item)
        yield event("completed", response=body)
