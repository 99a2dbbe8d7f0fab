"""Ollama's `/api/chat`, which answers an overflow by silently reading less."""

import json

from tests.support.prompts import independent_count
from tests.support.routes import Refusal, wire_call


class OllamaRoute:
    name = "ollama"

    @staticmethod
    def error(message):
        return {"error": message}

    @staticmethod
    def normalise(raw):
        """Calls have no ids here. Results follow them in order."""
        messages, waiting = [], []
        for number, given in enumerate(raw["messages"]):
            message = {"role": given["role"], "content": given.get("content") or None}
            if given.get("thinking"):
                message["reasoning_content"] = given["thinking"]
            if functions := [call["function"] for call in given.get("tool_calls") or []]:
                waiting = [f"{number}.{place}" for place in range(len(functions))]
                calls = zip(waiting, functions, strict=True)
                message["tool_calls"] = [wire_call(n, f["name"], f["arguments"]) for n, f in calls]
            elif given["role"] == "tool":
                message["tool_call_id"] = waiting.pop(0) if waiting else None
            messages.append(message)
        return messages, raw.get("tools") or []

    @staticmethod
    def check(request):
        calls = (call for m in request.raw["messages"] for call in m.get("tool_calls") or [])
        if not all(isinstance(call["function"]["arguments"], dict) for call in calls):
            raise Refusal("json: cannot unmarshal string into Go struct field arguments")

    @staticmethod
    def read(request, window):
        """The oldest messages go until the rest fit. Of one too long, half a window stays."""
        window = (request.raw.get("options") or {}).get("num_ctx") or window
        system = [message for message in request.messages if message["role"] == "system"]
        for start in range(len(system), len(request.messages)):
            tokens = independent_count([*system, *request.messages[start:]], request.tools)
            if not window or tokens <= window:
                return tokens
        return window // 2 + 2

    @staticmethod
    def completion(request, reply, calls, usage, reply_id):
        message = {"role": "assistant", "content": reply.text}
        if reply.thinking:
            message["thinking"] = reply.thinking
        if calls:
            functions = [{"name": name, "arguments": arguments} for _, name, arguments in calls]
            message["tool_calls"] = [{"function": function} for function in functions]
        return {
            "model": request.raw["model"],
            "message": message,
            "done": True,
            "done_reason": "stop",
            "prompt_eval_count": usage[0],
            "eval_count": usage[1],
        }

    @staticmethod
    def events(request, body):
        yield json.dumps({"model": body["model"], "message": body["message"], "done": False}) + "\n"
        yield json.dumps(body | {"message": {"role": "assistant", "content": ""}}) + "\n"
