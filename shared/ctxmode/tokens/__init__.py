"""Counting what a model is sent."""

from ctxmode.tokens.counter import MESSAGE_OVERHEAD, PROMPT_OVERHEAD, Counter, counter_for

__all__ = ["MESSAGE_OVERHEAD", "PROMPT_OVERHEAD", "Counter", "counter_for"]
