"""Until `state.py` imports it from `text.voices`."""

from ctxmode.text.voices import relayed

__all__ = ["relayed"]
