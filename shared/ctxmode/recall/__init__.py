"""Finding the old turns that a question needs. Pure strategy: no storage and no model calls."""

from ctxmode.recall.demand import Claim
from ctxmode.recall.index import Index, IndexRow
from ctxmode.recall.passages import encode, is_current, passage_texts
from ctxmode.recall.query import Query
from ctxmode.recall.question import Question
from ctxmode.recall.quoting import (
    Excerpt,
    VeiledHit,
    echoes,
    excerpts,
    hits,
    is_order,
    sentences_kept,
    shares_words,
)
from ctxmode.recall.ranking import Ranking, rank
from ctxmode.recall.searching import Filters, search
from ctxmode.recall.similarity import intent_of, relevance, select_examples
from ctxmode.recall.sketches import CONVERSATIONS_READ, Sketches, is_current_sketch, sketch
from ctxmode.recall.vectors import pack_vectors

__all__ = [
    "CONVERSATIONS_READ",
    "Claim",
    "Excerpt",
    "Filters",
    "Index",
    "IndexRow",
    "Query",
    "Question",
    "Ranking",
    "Sketches",
    "VeiledHit",
    "echoes",
    "encode",
    "excerpts",
    "hits",
    "intent_of",
    "is_current",
    "is_current_sketch",
    "is_order",
    "pack_vectors",
    "passage_texts",
    "rank",
    "relevance",
    "search",
    "select_examples",
    "sentences_kept",
    "shares_words",
    "sketch",
]
