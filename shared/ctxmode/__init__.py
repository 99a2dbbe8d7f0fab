"""Context-window management: prompts that fit, keep the user's rules and lose nothing."""

from ctxmode.assembly.handoff import Handoff
from ctxmode.assembly.report import Note, Prompt, Report
from ctxmode.embeddings import LocalEmbedder
from ctxmode.errors import (
    BudgetError,
    CtxModeError,
    InputError,
    LimitError,
    MissingExtraError,
    PolicyError,
    SnapshotError,
    StoreError,
)
from ctxmode.explain import Explanation, PastPrompt
from ctxmode.ledger import Ledger, LedgerItem
from ctxmode.memory import Memory
from ctxmode.policy import Policy
from ctxmode.records import Fact, Hit, Reference, Summary
from ctxmode.runtime.events import Event
from ctxmode.session import Session
from ctxmode.stores import Store
from ctxmode.text.markers import StateFilter, strip_state

__version__ = "0.1.0"

__all__ = [
    "BudgetError",
    "CtxModeError",
    "Event",
    "Explanation",
    "Fact",
    "Handoff",
    "Hit",
    "InputError",
    "Ledger",
    "LedgerItem",
    "LimitError",
    "LocalEmbedder",
    "Memory",
    "MissingExtraError",
    "Note",
    "PastPrompt",
    "Policy",
    "PolicyError",
    "Prompt",
    "Reference",
    "Report",
    "Session",
    "SnapshotError",
    "StateFilter",
    "Store",
    "StoreError",
    "Summary",
    "strip_state",
]
