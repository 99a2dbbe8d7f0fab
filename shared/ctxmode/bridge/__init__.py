"""What both framework adapters need beside `Session`. It is theirs, and not a public interface."""

from ctxmode.bridge.documents import chosen_references, reference_room
from ctxmode.bridge.hosting import Host, location_of
from ctxmode.bridge.lists import Dialect
from ctxmode.bridge.options import check_keywords, check_reserve
from ctxmode.bridge.pool import Lease, SessionPool
from ctxmode.bridge.tools import MemoryTools, tool_description
from ctxmode.bridge.tracing import trace_of
from ctxmode.bridge.windows import ModelSpec, policy_for
from ctxmode.history.rewriting import ENDS_TURN
from ctxmode.history.syncing import ListSource
from ctxmode.runtime.threads import callers_context, twin

__all__ = [
    "ENDS_TURN",
    "Dialect",
    "Host",
    "Lease",
    "ListSource",
    "MemoryTools",
    "ModelSpec",
    "SessionPool",
    "callers_context",
    "check_keywords",
    "check_reserve",
    "chosen_references",
    "location_of",
    "policy_for",
    "reference_room",
    "tool_description",
    "trace_of",
    "twin",
]
