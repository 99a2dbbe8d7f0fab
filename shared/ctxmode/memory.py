"""What is remembered about a user or kept for a team, for an application to show and change."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ctxmode import facts as judge
from ctxmode import limits, recall
from ctxmode.errors import InputError
from ctxmode.history import exporting, forgetting, retention
from ctxmode.history.listing import Listing
from ctxmode.messages import check_name, now
from ctxmode.policy import Policy
from ctxmode.records import Fact, Reach
from ctxmode.runtime import rederiving
from ctxmode.runtime.recalling import checked_query
from ctxmode.runtime.threads import twin
from ctxmode.store import Storage, decisions, deletions, owners, session_rows
from ctxmode.store.decisions import Decision, target_of, wording_of
from ctxmode.store.facts import Event

_REACHES = ("lasting", "conversation")


class Memory:
    """Made by `store.user(name)` or `store.shared(name)`.

    What is added, edited or deleted here outranks whatever is learned from conversations. Each
    method has an async twin whose name starts with `a`.
    """

    def __init__(
        self, store: Storage, *, user: str | None = None, shared: str | None = None
    ) -> None:
        self._store = store
        self._user = user
        self._shared = shared
        self._owner = owners.of_shared(shared) if shared else owners.of_user(user or "")

    def __repr__(self) -> str:
        return f"<Memory of {self._owner!r}>"

    def _listing(self) -> Listing:
        self._catch_up()
        with self._store._database.transaction() as db:
            return Listing(db, self._owner)

    def facts(self, *, reach: Reach | None = None, history: bool = False) -> list[Fact]:
        """What holds now, oldest first; with `history`, also what was replaced or retired."""
        _check_reach(reach)
        return [f for f in self._listing().facts(history=history) if reach in (None, f.reach)]

    def profile(self) -> list[Fact]:
        """Who the user is: where they live and work, their family, their health and the like."""
        return self._listing().profile()

    def search(self, query: str, k: int = 10) -> list[Fact]:
        """The facts that bear on a query, best first."""
        checked_query(query)
        if not isinstance(k, int) or k < 0:
            raise InputError(f"k must be a whole number that is not negative; got {k!r:.40}.")
        found = self.facts()
        texts = [f"{fact.key * (fact.kind == 'pin')} {fact.quote or fact.value}" for fact in found]
        scores = list(recall.relevance(query, texts)) if found else []
        best = sorted((n for n, score in enumerate(scores) if score > 0), key=lambda n: -scores[n])
        return [found[number] for number in best[:k]]

    def add(self, text: str, *, agent: str | None = None, id: str | None = None) -> Fact:
        """Remember this in every conversation, or in those with one agent.

        `id` is one of your own, which this memory must not have yet.
        """
        agent = None if agent is None else check_name("agent", agent)
        name = decisions.new_id() if id is None else check_name("fact's id", id)
        written = judge.written_fact(_checked(text), now())
        fact = replace(written, id=name, agent=agent, shared=self._shared)
        made = Decision("add", name, fact, version=judge.VERSION, owner=self._owner)
        with self._store._database.transaction(write=True) as db:
            if id is not None:
                with owners.changing(db, self._owner):
                    if any(event.fact.id == id for event in Listing(db, self._owner).events):
                        raise InputError(f"This memory already holds a fact with the id {id!r}.")
                deletions.unnote(db, deletions.of_owner(self._owner), id)
            decisions.make(db, None, made)
        return fact

    def edit(self, id: str, text: str | None = None, *, reach: Reach | None = None) -> Fact:
        """Change a fact's words, or how far it reaches. It keeps its id."""
        _check_reach(reach)
        if text is None and reach is None:
            raise InputError("edit needs a new text, or reach=.")
        text = None if text is None else _checked(text)
        self._catch_up()
        with self._store._database.transaction(write=True) as db:
            family = session_rows.lock_family(db, None, self._user) if self._user else []
            with owners.changing(db, self._owner):
                listing = Listing(db, self._owner)
            old = self._find(listing, id)
            fact = _edited(old, text, reach or old.reach)
            made = next((one for one in listing.decisions if one.id == id and one.fact), None)
            if made is None:
                targets = tuple(map(target_of, _saying(listing, [old])))
                new = Decision("edit", id, fact, targets, judge.VERSION, owner=self._owner)
                decisions.make(db, None, new)
            elif head := next((head for head in family if head.id == made.session), None):
                decisions.rewrite(db, head, replace(made, fact=fact, version=judge.VERSION))
                session_rows.save(db, head)
            else:
                decisions.rewrite(db, None, replace(made, fact=fact, version=judge.VERSION))
        return fact

    def _catch_up(self) -> None:
        if self._user is not None:
            rederiving.catch_up(self._store, self._user, None, Policy(), bounded=False)

    def delete(self, id: str) -> None:
        """Delete a fact, with the words that it came from and the replies that repeat them."""
        self._catch_up()
        with forgetting.erasure(self._store, self._owner, self._user) as work:
            listing = Listing(work.db, self._owner)
            history = listing.facts(history=True)
            fact = self._find(listing, id, history=True)
            edits = (one for one in listing.decisions if one.id == id)
            ids = {id, *(t.id for one in edits for t in one.targets)}
            ids |= {event.fact.id for event in _saying(listing, [fact])}
            # What it had replaced is no more true than it was before.
            older = [f for f in history if f.superseded_by and f.superseded_by.id in ids]
            if targets := tuple(
                target_of(e) for e in _saying(listing, older) if e.fact.id not in ids
            ):
                retired = Decision("retire", decisions.new_id(), None, targets, owner=self._owner)
                decisions.make(work.db, None, retired)
            if self._shared:
                retention.erase_shared(work.db, ids)
            work.facts(lambda one: one.id in ids)

    def _find(self, listing: Listing, id: str, *, history: bool = False) -> Fact:
        check_name("fact's id", id)
        if found := next((f for f in listing.facts(history=history) if f.id == id), None):
            return found
        whose = self._shared or self._user
        raise InputError(f"The memory of {whose!r} holds no fact with the id {id!r}.")

    def export(self) -> dict[str, Any]:
        """All that is stored about the user or team, as JSON-ready data."""
        return exporting.exported(self._store, self._user, self._owner, self._listing())

    def restore(self, data: Mapping[str, Any] | str | bytes) -> None:
        """Take in what `export` gave, from this store or another. It can be run again."""
        exporting.restore(self._store, self._user, self._shared, self._owner, data)

    afacts = twin(facts)
    aprofile = twin(profile)
    asearch = twin(search)
    aadd = twin(add)
    aedit = twin(edit)
    adelete = twin(delete)
    aexport = twin(export)
    arestore = twin(restore)


def _checked(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"A memory must be text that is not empty; got {text!r:.40}.")
    limits.check_size("The memory", len(text), limits.QUERY_CHARS)
    return text.strip()


def _check_reach(reach: object) -> None:
    if reach is not None and reach not in _REACHES:
        raise InputError(f'reach must be "lasting" or "conversation"; got {reach!r:.40}.')


def _saying(listing: Listing, found: list[Fact]) -> list[Event]:
    """The events of these facts, and of each time that one was said again."""
    places = {(wording_of(f), None if f.reach == "lasting" else f.session) for f in found}
    return [
        event
        for event in listing.events
        if places & {(wording := wording_of(event.fact), None), (wording, event.fact.session)}
    ]


def _edited(old: Fact, text: str | None, reach: Reach) -> Fact:
    if reach == "conversation" and not old.session:
        raise InputError("This fact was not said in a conversation, so it cannot be kept to one.")
    if old.kind == "pin":
        return replace(old, value=old.value if text is None else text, reach=reach)
    words = text or (old.quote if old.kind == "value" else old.value)
    own = {name: getattr(old, name) for name in ("id", "session", "agent", "shared", "speaker")}
    fact = judge.written_fact(words, now() if text else old.time, old)
    return replace(fact, reach=reach, task=None if reach == "lasting" else old.task, **own)
