"""Room for the call that fills in an agent's `output_cls`.

LlamaIndex makes that call itself, from what the memory gives it after the last reply. It writes
each message between tags, and adds the schema and two copies of the system prompt.
"""

import json
from typing import Any

from llama_index.core.agent.utils import messages_to_xml_format
from llama_index.core.base.llms.types import ChatMessage
from pydantic import BaseModel

from ctxmode import Session
from ctxmode.bridge import current_limit, preview
from ctxmode.tokens import counter_for
from ctxmode_llamaindex.views import View

_SCHEMA_FRAME = 80
"""The tool definition or the instructions that a schema comes in."""


def output_reserve(session: Session, system: str | None, schema: type[BaseModel]) -> int:
    """What the view has to leave free. The conversation keeps a quarter of the budget at least."""
    counter, limit = counter_for(session.policy), current_limit(session)
    own = [ChatMessage(system, role="system")] if system else []
    described = counter.text(json.dumps(schema.model_json_schema())) + _SCHEMA_FRAME
    reserve, most = described + 2 * counter.text(system or ""), limit * 3 // 4
    while reserve < most:
        request: dict[str, Any] = {"layout": "history", "reserve": reserve}
        prompt = preview(session, compact=False, **request)
        written = messages_to_xml_format([*own, *View.of(session, request, prompt).messages])
        total = described + sum(counter.text(message.content or "") for message in written)
        if total <= limit:
            return reserve
        reserve += max(total - limit, limit // 20, 1)
    return most
