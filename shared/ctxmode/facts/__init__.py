"""Fact anchoring: what to remember from each message, and which of it still holds."""

from ctxmode.facts.book import FactBook
from ctxmode.facts.extractor import Extraction, extract
from ctxmode.facts.mining import mine
from ctxmode.facts.names import named_entities
from ctxmode.facts.occasion import Occasion
from ctxmode.facts.state import (
    StateFilter,
    parse_state,
    state_instruction,
    state_request,
    strip_state,
)

VERSION = 2
"""Stored facts of another version are mined again. It changes with the grammar and the model."""

__all__ = [
    "VERSION",
    "Extraction",
    "FactBook",
    "Occasion",
    "StateFilter",
    "extract",
    "mine",
    "named_entities",
    "parse_state",
    "state_instruction",
    "state_request",
    "strip_state",
]
