"""Room for the call that fills in an agent's `output_cls`.

LlamaIndex makes that call itself, from what the memory gives it after the last reply. It writes
each message between tags, and adds the schema and two copies of the system prompt.
"""

import json
from typing import Any

from llama_index.core.agent.utils import messages_to_xml_format
from llama_index.core.base.llms.types import ChatMessage
from pydantic import BaseModel

from ctxmode.bridge import Host
from ctxmode.bridge.unseen import most_unseen
from ctxmode_llamaindex.views import View

_SCHEMA_FRAME = 80
"""The tool definition or the instructions that a schema comes in."""


def output_reserve(host: Host, system: str | None, schema: type[BaseModel]) -> int:
    """What the view has to leave free. The conversation keeps a quarter of the budget at least."""
    counter, limit = host.counter, host.limit()
    own = [ChatMessage(system, role="system")] if system else []
    described = counter.text(json.dumps(schema.model_json_schema())) + _SCHEMA_FRAME
    reserve, most = described + 2 * counter.text(system or ""), most_unseen(limit)
    while reserve < most:
        request: dict[str, Any] = {"layout": "history", "reserve": reserve}
        prompt = host.preview(compact=False, **request)
        written = messages_to_xml_format([*own, *View.of(host, request, prompt, None).messages])
        total = described + sum(counter.text(message.content or "") for message in written)
        if total <= limit:
            return reserve
        reserve += max(total - limit, limit // 20, 1)
    return most
