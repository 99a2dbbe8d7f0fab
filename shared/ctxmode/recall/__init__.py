"""Finding the old turns that a question needs. Pure strategy: no storage and no model calls."""

from ctxmode.recall.index import Index, IndexRow
from ctxmode.recall.passages import encode, is_current, passage_texts
from ctxmode.recall.picking import Candidate
from ctxmode.recall.query import Query
from ctxmode.recall.ranking import Ranking, hits, rank, search
from ctxmode.recall.similarity import intent_of, relevance, select_examples
from ctxmode.recall.vectors import pack_vectors

__all__ = [
    "Candidate",
    "Index",
    "IndexRow",
    "Query",
    "Ranking",
    "encode",
    "hits",
    "intent_of",
    "is_current",
    "pack_vectors",
    "passage_texts",
    "rank",
    "relevance",
    "search",
    "select_examples",
]
