"""Gemini 3's `generateContent`, with its rule on thought signatures and Vertex's on call ids."""

import base64
import json

from tests.support.routes import Refusal, wire_call


def _signature(name):
    # Not valid UTF-8, and with the characters on which the two base64 alphabets differ.
    return b"\xfb\xff\xfe signed " + name.encode()


def _parts(content, key):
    return [part for part in content["parts"] if key in part]


class GeminiRoute:
    name = overflow = "gemini"

    @staticmethod
    def error(message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    @staticmethod
    def normalise(raw):
        system = raw.get("systemInstruction")
        messages = []
        for number, content in enumerate([*([system] if system else []), *raw["contents"]]):
            role = "system" if content is system else {"model": "assistant"}.get(content["role"])
            for place, part in enumerate(_parts(content, "functionResponse")):
                result = json.dumps(part["functionResponse"]["response"], ensure_ascii=False)
                answered = f"{number - 1}.{place}.{part['functionResponse']['name']}"
                messages.append({"role": "tool", "tool_call_id": answered, "content": result})
            blocks = [
                {"type": kind, kind: part["text"]}
                for part in _parts(content, "text")
                for kind in ["thinking" if part.get("thought") else "text"]
            ]
            calls = [
                wire_call(f"{number}.{place}.{call['name']}", call["name"], call["args"])
                for place, call in enumerate(
                    p["functionCall"] for p in _parts(content, "functionCall")
                )
            ]
            if not _parts(content, "functionResponse"):
                message = {"role": role or "user", "content": blocks}
                messages.append(message | {"tool_calls": calls} if calls else message)
        return messages, raw.get("tools") or []

    @staticmethod
    def check(request):
        contents = request.raw["contents"]
        for part in (part for content in contents for part in content["parts"]):
            if "id" in (part.get("functionCall") or part.get("functionResponse") or {}):
                raise Refusal('Invalid JSON payload received. Unknown name "id" at function_call')
        asked = max(n for n, c in enumerate(contents) if c["role"] == "user" and _parts(c, "text"))
        for content in contents[asked:]:
            for part in _parts(content, "functionCall")[:1]:
                given = base64.urlsafe_b64decode(part.get("thoughtSignature", ""))
                if given != _signature(part["functionCall"]["name"]):
                    raise Refusal("Function call is missing a thought_signature.")

    @staticmethod
    def completion(request, reply, calls, usage, reply_id):
        parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
        parts += [{"text": reply.text}] if reply.text else []
        for number, (_, name, arguments) in enumerate(calls):
            signed = {"thoughtSignature": base64.b64encode(_signature(name)).decode()}
            parts.append(
                {"functionCall": {"name": name, "args": arguments}, **({} if number else signed)}
            )
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "modelVersion": "gemini-3-pro-preview",
            "usageMetadata": {
                "promptTokenCount": usage[0],
                "cachedContentTokenCount": request.cached,
                "candidatesTokenCount": usage[1],
                "totalTokenCount": sum(usage),
            },
        }

    @staticmethod
    def events(request, body):
        yield f"data: {json.dumps(body)}\n\n"
