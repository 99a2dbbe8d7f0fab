"""Putting a question to the indexes of a user's sessions, and fetching the passages found."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

from ctxmode import limits, recall
from ctxmode.assembly.material import Recall
from ctxmode.errors import InputError
from ctxmode.messages import Message, now, text_of
from ctxmode.recall import Query, Ranking
from ctxmode.records import Hit, Summary
from ctxmode.runtime import embedding, writing
from ctxmode.runtime.context import Meaning, ReadView, SessionContext
from ctxmode.runtime.turn_input import TurnInput
from ctxmode.store import log, session_rows

_QUERY_ENDS = 1000


@dataclass(frozen=True)
class _Found:
    view: ReadView
    ranking: Ranking

    @property
    def demand(self) -> float:
        return self.ranking.demand

    def hits(self) -> list[Hit]:
        wanted = defaultdict[str, set[int]](set)
        for candidate in self.ranking.candidates:
            wanted[candidate.session].add(candidate.position)
        entries = {
            (marks.name, entry.position): entry
            for marks in self.view.family
            if marks.name in wanted
            for entry in self.view.user_cache.entries(self.view.db, marks, wanted[marks.name])
        }
        return recall.hits(self.ranking, entries)


def gist(text: str) -> str:
    """People put their question before or after what they paste."""
    if len(text) <= 2 * _QUERY_ENDS:
        return text
    return f"{text[:_QUERY_ENDS]}\n{text[-_QUERY_ENDS:]}"


def _query(context: SessionContext, view: ReadView, text: str, meaning: Meaning | None) -> Query:
    if meaning:
        embedding.load(view, meaning.model)
    return Query(
        text,
        now=now(),
        session=context.id,
        task=view.head.state.task,
        vector=meaning.vector if meaning else None,
        outdated={marks.name: view.book.outdated_positions(marks.name) for marks in view.family},
        intent=writing.intent(context, text),
    )


def has_a_past(context: SessionContext, inputs: TurnInput) -> bool:
    """Whether anything could be missing from the prompt."""
    view = inputs.view
    begun = inputs.frame.start > 0 or len(view.family) > 1
    return begun or sum(entry.tokens for entry in inputs.window) > inputs.fixed.room // 3


def query_for(context: SessionContext, inputs: TurnInput, meaning: Meaning | None) -> Query | None:
    if inputs.question is None:
        return None
    last = inputs.history[-1].parts if inputs.history else []
    said = [text_of(part.message) for part in last if part.entries and part.role != "tool"]
    return replace(
        _query(context, inputs.view, gist(inputs.question.text), meaning),
        previous=gist("\n".join(said)),
        now=inputs.question.time,
        horizon=inputs.current.start,
    )


def recall_for(
    context: SessionContext, inputs: TurnInput, meaning: Meaning | None
) -> Recall | None:
    wanted = context.policy.recalls and has_a_past(context, inputs)
    if not wanted or (query := query_for(context, inputs, meaning)) is None:
        return None

    @cache
    def ranked(visible_from: int, tokens: int) -> _Found:
        shown = replace(query, visible_from=visible_from)
        return _Found(inputs.view, recall.rank(shown, inputs.view.indexes, context.policy, tokens))

    return ranked


def checked_query(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The query must be text; got {type(text).__name__}.")
    limits.check_size("The query", len(text), limits.QUERY_CHARS)
    return text


def search(context: SessionContext, text: str, k: int) -> list[Hit]:
    text = gist(checked_query(text))
    if not isinstance(k, int) or k < 0:
        raise InputError(f"k must be a whole number that is not negative; got {k!r:.40}.")
    if not k or not text.strip():
        return []
    writing.intent(context, text)
    meaning = embedding.meaning_of(context, text) if context.models.embedder else None
    if meaning and not embedding.catch_up(context, meaning):
        meaning = None
    with context.read_view() as view:
        query = _query(context, view, text, meaning)
        return _Found(view, recall.search(query, view.indexes, context.policy, k)).hits()


def expand(
    context: SessionContext, what: int | Summary | Hit, end: int | None, name: str
) -> list[Message]:
    task = None
    if isinstance(what, Summary):
        start, end, task = what.start, what.end, what.task
    elif isinstance(what, Hit):
        start, name = what.position, what.session
    else:
        start = what
    if not isinstance(start, int) or not isinstance(end, int | None):
        raise InputError("expand takes a summary, a hit, or the positions of messages.")
    with context.reading() as (db, head):
        marks = next((marks for marks in session_rows.family(db, head) if marks.name == name), None)
        if marks is None:
            raise InputError(f"This user has no session {name!r:.80}.")
        stop = min(start + 1 if end is None else end, marks.length)
        task = head.state.task if task is None else task
        return [e.message for e in log.forward(db, marks.id, max(start, 0), stop, task=task)]
