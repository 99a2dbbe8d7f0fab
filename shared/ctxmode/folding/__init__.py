"""Making long text and tool output smaller for one prompt. The log keeps the originals."""

from ctxmode.folding.clipping import clip
from ctxmode.folding.failures import failed, failure_line
from ctxmode.folding.results import present, reduce, stub

__all__ = ["clip", "failed", "failure_line", "present", "reduce", "stub"]
