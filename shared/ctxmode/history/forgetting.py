"""Removing a message, a fact or a text from every table that holds it.

Each is one transaction over all of the user's sessions, so it happens whole or not at all, and no
other worker can copy the text from a session that is still to do into one that is done.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial

from sqlalchemy import Connection

from ctxmode.errors import InputError
from ctxmode.history import retention
from ctxmode.history.echoes import Echoes, is_telling
from ctxmode.history.erasing import Eraser
from ctxmode.ledger import LedgerItem
from ctxmode.messages import Message, check_name, text_of
from ctxmode.policy import Policy
from ctxmode.recall import encode
from ctxmode.records import Fact, Summary
from ctxmode.runtime import sketching
from ctxmode.runtime.books import book_of
from ctxmode.runtime.compacting import rewritten
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.recalling import checked_query
from ctxmode.store import (
    Storage,
    decisions,
    deletions,
    facts,
    ledgers,
    log,
    owners,
    prompts,
    session_rows,
    summaries,
    vectors,
)
from ctxmode.store.decisions import Decision
from ctxmode.store.facts import Event
from ctxmode.store.session_rows import SessionRow

_SHORTEST_TELLING_MESSAGE = 16

Edits = dict[int | None, tuple[str, str]]
"""By position, the text of a message before and after."""


@dataclass
class Erasure:
    """One transaction's deleting, over the sessions and the owner that the caller may change."""

    db: Connection
    heads: list[SessionRow]
    owner: str | None
    policy: Policy
    has_model: bool
    count: int = 0
    noted: set[str] = field(default_factory=set)
    """The digests of the messages that it changed, and the ids of the facts that it deleted."""
    changed: dict[str, set[int]] = field(default_factory=dict)
    """By session, the positions of those messages on any branch."""
    tasks: dict[str, dict[int, str]] = field(default_factory=dict)
    """By session and position, the task of each of them that is in the conversation itself."""
    finds: Callable[[str], bool] = lambda text: False

    def events(self) -> list[tuple[SessionRow | None, Event]]:
        own = [(head, e) for head in self.heads for e in facts.of_session(self.db, head.id)]
        left = facts.without_session(self.db, self.owner) if self.owner else ()
        return [*own, *((None, event) for event in left)]

    def decided(self) -> list[tuple[SessionRow | None, Decision]]:
        own = [(head, d) for head in self.heads for d in decisions.of_session(self.db, head.id)]
        left = decisions.of_owner(self.db, self.owner) if self.owner else ()
        return [*own, *((None, decision) for decision in left if decision.session is None)]

    def facts(self, doomed: Callable[[Fact], bool]) -> None:
        """These facts, with the words that they came from and the replies' echoes of them."""
        events = [event for _, event in self.events() if doomed(event.fact)]
        found = [event.fact for event in events]
        found += (d.fact for _, d in self.decided() if d.fact and doomed(d.fact))
        if found:
            quotes = [fact.quote for fact in found]
            eraser = Eraser([*quotes, *filter(is_telling, (f.value for f in found))])
            sources = {event.message for event in events}
            self.run(eraser, doomed, Echoes(quotes, found), sources)

    def run(
        self,
        eraser: Eraser,
        doomed: Callable[[Fact], bool] = lambda fact: False,
        echoes: Echoes | None = None,
        sources: Collection[str | None] = (),
    ) -> None:
        """`sources` are the digests of the messages whose replies may hold `echoes`."""
        self.finds = eraser.finds
        edits = {head.id: self._messages(head, eraser, echoes, sources) for head in self.heads}
        for head, event in self.events():
            edit = edits[head.id].get(event.fact.position, ("", "")) if head else ("", "")
            left = None if doomed(event.fact) else _left_of(event.fact, eraser, *edit)
            if left is None:
                facts.delete(self.db, head, [event])
                self._gone(event.fact)
            elif left != event.fact:
                facts.rewrite(self.db, head, event._replace(fact=left))
                self._follow(event.fact, left)
        for head, decision in self.decided():
            if (fact := decision.fact) and (doomed(fact) or not _left_of(fact, eraser, "", "")):
                self._gone(fact)
                if decision.targets:
                    decisions.rewrite(self.db, head, replace(decision, action="retire", fact=None))
                else:
                    decisions.delete(self.db, head, decision)
        for head in self.heads:
            self._derived(head, eraser)

    def _gone(self, fact: Fact) -> None:
        self.count += 1
        self.noted.add(fact.id)
        self._follow(fact, replace(fact, span=(0, 0)))

    def _follow(self, old: Fact, new: Fact) -> None:
        """A retirement goes by a span, and other words may have moved into that."""
        for head, decision in self.decided() if old.span != new.span else ():
            if any(target.id == old.id for target in decision.targets):
                moved = (
                    t._replace(span=new.span) if t.id == old.id else t for t in decision.targets
                )
                decisions.rewrite(self.db, head, replace(decision, targets=tuple(moved)))

    def _messages(
        self,
        head: SessionRow,
        eraser: Eraser,
        echoes: Echoes | None,
        sources: Collection[str | None],
    ) -> Edits:
        edits: Edits = {}
        tasks = self.tasks.setdefault(head.name, {})
        before, replying = self.count, False
        for row in log.every_row(self.db, head):
            replying = replying and row.role != "user"
            if (body := row.body) is not None:
                body = eraser.message(body)
                if echoes and row.role in ("assistant", "tool"):
                    body = (
                        echoes.in_reply(text_of(body)) if replying else echoes.anywhere
                    ).message(body)
            replying = replying or row.digest in sources
            if body != row.body:
                self._rewrite(head, row.branch, row.position, body)
                self.noted.add(row.digest)
                if row.branch == 0 and row.role != "system":
                    tasks[row.position] = row.task
                    edits[row.position] = text_of(row.body), text_of(body)
        if self.count > before:
            log.recount(self.db, head)
        return edits

    def _rewrite(self, head: SessionRow, branch: int, position: int, body: Message) -> None:
        """The digest stays, so that a framework's list that still holds the text is no edit.

        The tokens are counted again when the message is next read, outside any transaction.
        """
        columns = {"body": body, "terms": encode(body)} | (
            {} if "name" in body else {"speaker": None}
        )
        log.rewrite(self.db, head, branch, position, counter=None, **columns)
        self.changed.setdefault(head.name, set()).add(position)
        self.count += 1

    def _derived(self, head: SessionRow, eraser: Eraser) -> None:
        """A model may have put the text in other words, so a summary of it is written afresh."""
        changed, book = self.tasks[head.name], cache(partial(book_of, self.db, head))
        ledgers.forget(self.db, head, lambda item: holds(item, changed, eraser))
        for position in changed:
            vectors.delete(self.db, head.id, position, position + 1)
        for summary in sorted(summaries.every(self.db, head), key=lambda summary: summary.level):
            if any(changed.get(at) == summary.task for at in range(summary.start, summary.end)):
                summary = replace(summary, origin="pending" if self.has_model else "extractive")
                summary = rewritten(self.db, head, summary, self.policy, book())
            elif not eraser.finds(f"{summary.text}\n{summary.note}"):
                continue
            summaries.replace(self.db, head, without(summary, eraser.finds))


def holds(item: LedgerItem, changed: Collection[int], eraser: Eraser) -> bool:
    said = "\n".join([item.text, item.detail, *item.writes])
    return item.position in changed or item.result in changed or eraser.finds(said)


def without(summary: Summary, goes: Callable[[str], bool]) -> Summary:
    """Less some of its lines."""
    kept = {
        name: numbers
        for name, items in summary.fields.items()
        if (numbers := [n for n, item in enumerate(items) if not goes(item)])
    }
    fields = {name: [summary.fields[name][n] for n in numbers] for name, numbers in kept.items()}
    placed = (
        name for name in kept if len(summary.places.get(name, ())) == len(summary.fields[name])
    )
    places = {name: [summary.places[name][n] for n in kept[name]] for name in placed}
    return replace(summary, fields=fields, places=places, note="")


def _left_of(fact: Fact, eraser: Eraser, before: str, after: str) -> Fact | None:
    """A fact can hold just a part of the text: that shows in what its message has lost."""

    def is_lost(words: str) -> bool:
        return eraser.finds(words) or (words in before and words not in after)

    if eraser.finds(fact.key) or is_lost(fact.value):
        return None
    quote = eraser.text(fact.quote)
    if is_lost(fact.quote) and before and quote not in after:
        quote = fact.value
    start = after.find(words := before[slice(*fact.span)]) if before else -1
    span = (start, start + len(words)) if start >= 0 else (0, 0) if before else fact.span
    traits = tuple(trait for trait in fact.traits if not eraser.finds(trait))
    speaker = None if eraser.finds(fact.speaker or "") else fact.speaker
    about = "" if eraser.finds(fact.about) else fact.about
    return replace(fact, quote=quote, span=span, traits=traits, speaker=speaker, about=about)


@contextmanager
def erasure(
    store: Storage, owner: str | None, user: str | None, context: SessionContext | None = None
) -> Iterator[Erasure]:
    """Without a user, only the context's own session is changed."""
    name = context.id if context else None
    with store._database.transaction(write=True) as db:
        family = session_rows.lock_family(db, name, user)
        own = [context.owned(head) for head in family if context and head.name == name]
        policy, has_model = (context.policy, context.models.llm) if context else (Policy(), None)
        work = Erasure(db, own if user is None else family, owner, policy, bool(has_model))
        yield work
        scope = deletions.of_owner(owner) if owner else deletions.of_session(name or "")
        deletions.note(db, scope, work.noted)
        for head in family:
            summaries.void_claims(db, head)
            if head.name in work.changed:
                sketching.renew(db, head)
            prompts.erase(db, head.id, finds=work.finds, messages=work.changed, facts=work.noted)
            session_rows.save_erased(db, head)
        if family or work.count:
            deletions.await_purge(db)
    retention.purge(store)


@contextmanager
def _by(context: SessionContext) -> Iterator[Erasure]:
    owner = None if context.user is None else owners.of_user(context.user)
    with erasure(context.store, owner, context.user, context) as work:
        yield work


def forget_message(context: SessionContext, position: int) -> int:
    with _by(context) as work:
        db = work.db
        head = next(
            (head for head in work.heads if head.name == context.id), SessionRow(context.id)
        )
        is_position = not isinstance(position, bool) and 0 <= position < head.length
        if not (rows := log.with_copies(db, head, position) if is_position else ()):
            raise InputError(f"The session has no message at position {position!r:.40}.")
        if (live := rows[0]).body is None:
            return 0
        blank = dict.fromkeys(("body", "terms", "speaker", "intent"))
        for row in rows:
            log.rewrite(db, head, row.branch, row.position, tokens=0, **blank)
        work.changed[head.name] = {row.position for row in rows}
        text, events = text_of(live.body), facts.between(db, head, position, position + 1)
        # "Noted." may well be said again, and tells nothing.
        if events or len(text) >= _SHORTEST_TELLING_MESSAGE or text != live.body["content"]:
            work.noted.add(live.digest)
        work.tasks[head.name] = {} if live.role == "system" else {position: live.task}
        found = [event.fact for event in events]
        echoes = Echoes([text], found) if live.role != "system" else None
        work.run(Eraser([]), found.__contains__, echoes, [live.digest])
        work.count += 1
        log.recount(db, head)
    return 1


def forget_fact(context: SessionContext, key: str) -> int:
    """Every value that the key has had, with the words it came from."""
    check_name("key", key)
    with _by(context) as work:
        work.facts(lambda fact: fact.key == key)
    return work.count


def forget_text(context: SessionContext, text: str) -> int:
    if not checked_query(text).strip():
        raise InputError("The text to forget is empty.")
    with _by(context) as work:
        work.run(Eraser([text]))
    return work.count
