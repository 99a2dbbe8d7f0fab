"""Putting a question to the indexes of a user's sessions, and fetching the passages found."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial

from ctxmode import limits, recall
from ctxmode.errors import InputError
from ctxmode.facts import asks_about_user
from ctxmode.messages import Message, text_of
from ctxmode.policy import Policy
from ctxmode.recall import Excerpt, Index, Query, Ranking
from ctxmode.records import Entry, Hit, Summary
from ctxmode.runtime import embedding, preparing
from ctxmode.runtime.context import Meaning, SessionContext
from ctxmode.runtime.screening import Screen
from ctxmode.runtime.search_filters import Names, When, filters_of, names_of
from ctxmode.runtime.turn_input import TurnInput
from ctxmode.runtime.view import ReadView
from ctxmode.store import session_rows
from ctxmode.text.ends import ends
from ctxmode.text.terms import terms

_QUERY_CHARS = 2000
_PROFILE_TERMS = 3
_SCREENED = 5
"""So many more hits are ranked than were asked for, since some may not be shown."""


class _Recall:
    """For one prompt, which may be drafted more than once."""

    def __init__(self, view: ReadView, query: Query, policy: Policy) -> None:
        self._view, self._query, self._policy = view, query, policy
        self._ranked: dict[tuple[int, int], tuple[int, Ranking]] = {}

    def rank(self, visible_from: int, kept_from: int, tokens: int) -> Ranking:
        enough, ranking = self._ranked.get((visible_from, kept_from), (0, Ranking()))
        if tokens > enough:
            query = replace(self._query, visible_from=visible_from, kept_from=kept_from)
            ranking = recall.rank(query, _promising(self._view, query), self._policy, tokens)
            self._ranked[visible_from, kept_from] = tokens, ranking
        return ranking

    def excerpts(self, ranking: Ranking) -> Sequence[Excerpt]:
        found = recall.excerpts(ranking, _entries(self._view, ranking))
        return list(Screen(self._view, self._query.text, ranking.question).excerpts(found))


def _promising(view: ReadView, query: Query, most: int = recall.CONVERSATIONS_READ) -> list[Index]:
    """The indexes of this conversation and of the likeliest others.

    Sketches know only words, so with an embedder all are read.
    """
    if query.vector is not None or len(view.family) <= most + 1:
        return view.indexes
    others = list(view.family)
    own = others.pop([marks.name for marks in others].index(view.head.name))

    def load(places: list[int]) -> list[bytes | None]:
        ids = [others[place].id for place in places]
        return list(map(session_rows.sketches(view.db, ids).get, ids))

    chosen = view.user_cache.sketches.choose(query, others, load, most)
    return [*(view.index_of(others[place]) for place in chosen), view.index_of(own)]


def _entries(view: ReadView, ranking: Ranking) -> dict[tuple[str, int], Entry]:
    wanted = defaultdict[str, set[int]](set)
    for candidate in ranking.candidates:
        wanted[candidate.session].add(candidate.position)
    return {
        (marks.name, entry.position): entry
        for marks in view.family
        if marks.name in wanted
        for entry in view.entries(marks, wanted[marks.name])
    }


def gist(text: str) -> str:
    """People put their question before or after what they paste."""
    return ends(text, _QUERY_CHARS, 0.5)


def _query(context: SessionContext, view: ReadView, text: str, meaning: Meaning | None) -> Query:
    if meaning:
        embedding.load(view, meaning.model)
    return Query(
        text,
        now=view.occasion().now,
        session=context.id,
        task=view.head.state.task,
        vector=meaning.vector if meaning else None,
        outdated=cache(partial(_outdated, view)),
        intent=preparing.intent(context, text),
    )


def _outdated(view: ReadView, name: str) -> Collection[int]:
    marked = view.book.outdated_positions(name)
    if name == view.head.name:
        return marked
    return {*marked, *view.book_of(name).outdated_positions(name)}


def has_a_past(context: SessionContext, inputs: TurnInput) -> bool:
    """Whether anything could be missing from the prompt."""
    view = inputs.view
    begun = inputs.frame.start > 0 or len(view.family) > 1
    return begun or sum(entry.tokens for entry in inputs.window) > inputs.fixed.room // 3


def recall_for(
    context: SessionContext, inputs: TurnInput, meaning: Meaning | None
) -> _Recall | None:
    if inputs.question is None or not (context.policy.recalls and has_a_past(context, inputs)):
        return None
    asked = gist(inputs.question.text)
    if len(terms(asked[:200])) <= _PROFILE_TERMS * (
        1 if asked.isascii() else 3
    ) and asks_about_user(asked):
        return None  # The profile answers that, without other people's and fictional "I".
    last = inputs.history[-1].parts if inputs.history else []
    said = [text_of(part.message) for part in last if part.entries and part.role != "tool"]
    query = replace(
        _query(context, inputs.view, asked, meaning),
        previous=gist("\n".join(said)),
        now=inputs.question.time,
        horizon=inputs.current.start,
    )
    return _Recall(inputs.view, query, context.policy)


def checked_query(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The query must be text; got {type(text).__name__}.")
    limits.check_size("The query", len(text), limits.QUERY_CHARS)
    return text


def search(
    context: SessionContext,
    text: str,
    k: int,
    *,
    since: When = None,
    until: When = None,
    session: Names = None,
    speaker: Names = None,
    task: str | None = None,
) -> list[Hit]:
    text = gist(checked_query(text)).strip()
    if not isinstance(k, int) or k < 0:
        raise InputError(f"k must be a whole number that is not negative; got {k!r:.40}.")
    if not isinstance(task, str | None):
        raise InputError(f"task must be text; got {task!r:.40}.")
    filters = filters_of(since, until, speaker, context.policy.timezone)
    names = names_of("session", session)
    if not k or not (text or any(one is not None for one in (since, until, names, speaker, task))):
        return []
    meaning = embedding.meaning_of(context, text) if text and context.models.embedder else None
    if meaning and not embedding.catch_up(context, meaning):
        meaning = None
    with context.read_view() as view:
        query = _query(context, view, text, meaning)
        query = query if task is None else replace(query, task=task)
        indexes = [
            view.index_of(marks) for marks in view.family if names is None or marks.name in names
        ]
        ranking = recall.search(query, indexes, context.policy, k + _SCREENED, filters)
        return list(Screen(view, text).hits(recall.hits(ranking, _entries(view, ranking))))[:k]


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
    with context.read_view() as view:
        marks = next((marks for marks in view.family if marks.name == name), None)
        if marks is None:
            raise InputError(f"This user has no session {name!r:.80}.")
        # A hit may be from another task, if the search asked for one.
        if task is None and not isinstance(what, Hit):
            task = view.head.state.task
        entries = view.forward(marks, max(start, 0), start + 1 if end is None else end, task)
        return [entry.message for entry in entries]
