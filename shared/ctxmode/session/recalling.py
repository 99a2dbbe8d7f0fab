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
from ctxmode.session import embedding, writing
from ctxmode.session.desk import Desk, Meaning, Visit
from ctxmode.session.scene import Scene
from ctxmode.store import heads, log

_QUERY_ENDS = 1000


@dataclass(frozen=True)
class _Found:
    visit: Visit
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
            for marks in self.visit.family
            if marks.name in wanted
            for entry in self.visit.memory.entries(self.visit.db, marks, wanted[marks.name])
        }
        return recall.hits(self.ranking, entries)


def gist(text: str) -> str:
    """People put their question before or after what they paste."""
    if len(text) <= 2 * _QUERY_ENDS:
        return text
    return f"{text[:_QUERY_ENDS]}\n{text[-_QUERY_ENDS:]}"


def _query(desk: Desk, visit: Visit, text: str, meaning: Meaning | None) -> Query:
    if meaning:
        embedding.load(visit, meaning.model)
    return Query(
        text,
        now=now(),
        session=desk.id,
        task=visit.head.state.task,
        vector=meaning.vector if meaning else None,
        outdated={marks.name: visit.book.outdated_positions(marks.name) for marks in visit.family},
        intent=writing.intent(desk, text),
    )


def has_a_past(desk: Desk, scene: Scene) -> bool:
    """Whether anything could be missing from the prompt."""
    visit = scene.visit
    begun = scene.frame.start > 0 or len(visit.family) > 1
    return begun or sum(entry.tokens for entry in scene.window) > scene.fixed.room // 3


def query_for(desk: Desk, scene: Scene, meaning: Meaning | None) -> Query | None:
    if scene.question is None:
        return None
    last = scene.history[-1].parts if scene.history else []
    said = [text_of(part.message) for part in last if part.entries and part.role != "tool"]
    return replace(
        _query(desk, scene.visit, gist(scene.question.text), meaning),
        previous=gist("\n".join(said)),
        now=scene.question.time,
        horizon=scene.current.start,
    )


def recall_for(desk: Desk, scene: Scene, meaning: Meaning | None) -> Recall | None:
    wanted = desk.policy.recalls and has_a_past(desk, scene)
    if not wanted or (query := query_for(desk, scene, meaning)) is None:
        return None

    @cache
    def ranked(visible_from: int, tokens: int) -> _Found:
        shown = replace(query, visible_from=visible_from)
        return _Found(scene.visit, recall.rank(shown, scene.visit.indexes, desk.policy, tokens))

    return ranked


def checked_query(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The query must be text; got {type(text).__name__}.")
    limits.check_size("The query", len(text), limits.QUERY_CHARS)
    return text


def search(desk: Desk, text: str, k: int) -> list[Hit]:
    text = gist(checked_query(text))
    if not isinstance(k, int) or k < 0:
        raise InputError(f"k must be a whole number that is not negative; got {k!r:.40}.")
    if not k or not text.strip():
        return []
    writing.intent(desk, text)
    meaning = embedding.meaning_of(desk, text) if desk.models.embedder else None
    if meaning and not embedding.catch_up(desk, meaning):
        meaning = None
    with desk.visit() as visit:
        query = _query(desk, visit, text, meaning)
        return _Found(visit, recall.search(query, visit.indexes, desk.policy, k)).hits()


def expand(desk: Desk, what: int | Summary | Hit, end: int | None, name: str) -> list[Message]:
    task = None
    if isinstance(what, Summary):
        start, end, task = what.start, what.end, what.task
    elif isinstance(what, Hit):
        start, name = what.position, what.session
    else:
        start = what
    if not isinstance(start, int) or not isinstance(end, int | None):
        raise InputError("expand takes a summary, a hit, or the positions of messages.")
    with desk.reading() as (db, head):
        marks = next((marks for marks in heads.family(db, head) if marks.name == name), None)
        if marks is None:
            raise InputError(f"This user has no session {name!r:.80}.")
        stop = min(start + 1 if end is None else end, marks.length)
        task = head.state.task if task is None else task
        return [e.message for e in log.forward(db, marks.id, max(start, 0), stop, task=task)]
