"""Making text and tool output smaller for one prompt, and keeping the ledger of an agent's run."""

from ctxmode.folding.actions import Action, action_of
from ctxmode.folding.bookkeeping import Bookkeeper, ranked
from ctxmode.folding.clipping import clip, opening
from ctxmode.folding.findings import STATED
from ctxmode.folding.outcomes import passed
from ctxmode.folding.results import present, reduce, stub

__all__ = [
    "STATED",
    "Action",
    "Bookkeeper",
    "action_of",
    "clip",
    "opening",
    "passed",
    "present",
    "ranked",
    "reduce",
    "stub",
]
