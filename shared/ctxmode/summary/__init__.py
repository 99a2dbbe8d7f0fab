"""Layered summaries. Code writes each one and decides the tree; a model may improve them later."""

from ctxmode.summary.entries import entries_of, heading_of
from ctxmode.summary.extractive import VERSION, first_words, summarise
from ctxmode.summary.improving import OutOfCalls, improve
from ctxmode.summary.items import only, placed_lines, still_open
from ctxmode.summary.known import Change, Known, is_stale
from ctxmode.summary.layers import frontier, merged, merges, shrink
from ctxmode.summary.segmenting import segments

__all__ = [
    "VERSION",
    "Change",
    "Known",
    "OutOfCalls",
    "entries_of",
    "first_words",
    "frontier",
    "heading_of",
    "improve",
    "is_stale",
    "merged",
    "merges",
    "only",
    "placed_lines",
    "segments",
    "shrink",
    "still_open",
    "summarise",
]
