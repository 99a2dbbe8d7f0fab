"""The front door: the only place that joins storage, models and strategies."""

from ctxmode.session.session import Session

__all__ = ["Session"]
