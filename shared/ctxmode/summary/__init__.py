"""Layered summaries. Code writes each one and decides the tree; a model may improve them later."""

from ctxmode.summary.extractive import summarise
from ctxmode.summary.improving import improve
from ctxmode.summary.layers import frontier, merges, shrink
from ctxmode.summary.segmenting import segments

VERSION = 2
"""Of what code writes. A stored summary of another version is written again."""

__all__ = ["VERSION", "frontier", "improve", "merges", "segments", "shrink", "summarise"]
