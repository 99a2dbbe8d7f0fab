"""Fact anchoring: what to remember from each message, and which of it still holds."""

from ctxmode.facts.book import FactBook
from ctxmode.facts.classifier import HEAD_MODEL
from ctxmode.facts.extractor import Extraction, extract
from ctxmode.facts.mining import mine, sentences_to_embed, written_fact
from ctxmode.facts.names import named_entities
from ctxmode.facts.occasion import Occasion
from ctxmode.facts.profile import asks_about_user
from ctxmode.facts.state import (
    parse_state,
    state_instruction,
    state_request,
)
from ctxmode.facts.veil import is_veiled
from ctxmode.facts.wording import statement
from ctxmode.text.markers import StateFilter, strip_state

VERSION = 10
"""Stored facts of another version are mined again. It changes with the grammar and the model."""

__all__ = [
    "HEAD_MODEL",
    "VERSION",
    "Extraction",
    "FactBook",
    "Occasion",
    "StateFilter",
    "asks_about_user",
    "extract",
    "is_veiled",
    "mine",
    "named_entities",
    "parse_state",
    "sentences_to_embed",
    "state_instruction",
    "state_request",
    "statement",
    "strip_state",
    "written_fact",
]
