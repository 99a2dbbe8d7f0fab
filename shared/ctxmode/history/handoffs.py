"""Gathering a handoff from a session, and taking one over."""

from collections.abc import Iterable
from dataclasses import replace

from ctxmode.assembly.anchors import statement, when
from ctxmode.assembly.handoff import Handoff, packed
from ctxmode.assembly.material import Request
from ctxmode.assembly.summaries import without
from ctxmode.errors import InputError
from ctxmode.facts import mine
from ctxmode.messages import calls_of, check_json, fingerprint, now
from ctxmode.records import Entry, Fact
from ctxmode.runtime import compacting
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.turn_input import TurnInput, turn_input_of
from ctxmode.store import facts

_MOST_ITEMS = 60


def handoff(
    context: SessionContext, tokens: int, intent: str | None, pending: str | None
) -> Handoff:
    if not isinstance(tokens, int) or not all(isinstance(t, str | None) for t in (intent, pending)):
        raise InputError("handoff takes tokens as a number, and intent and pending as text.")
    with context.read_view() as view:
        inputs = turn_input_of(context, view, None, Request(system=""), 2**30)
        head, book, occasion = view.head, view.book, view.occasion()
        new = compacting.extended(context, view.db, head, view.top(), occasion.task, head.length)
        standing = book.standing(occasion, _MOST_ITEMS)
        stale = [f.quote for f in book.history(occasion) if f.superseded_by and f.quote]
        told = without([*view.top(), *(s for s in new if s.level == 0)], stale)

        def items(name: str) -> list[str]:
            return [item for summary in told[::-1] for item in summary.fields.get(name, [])]

        # "The fee is not confirmed yet" reads like a limit too, but it is work to be done.
        rules = [fact for fact in standing if fact.kind == "rule"]
        rules += [f for f in standing if f.kind == "preference" and f.value not in items("open")]
        known = [fact for fact in standing if fact.kind == "pin"]
        known += [*book.state(occasion), *book.latest_values(occasion, _MOST_ITEMS)]
        known += [fact for fact in book.current(occasion)[::-1] if fact.kind == "entity"][
            :_MOST_ITEMS
        ]
        asked = [entry.text for entry in inputs.window if entry.role == "user"]
        waiting = _unanswered(inputs)
        # The latest goal, unless that is only the question in hand.
        goals = [goal for goal in items("goals") if not any(goal in text for text in waiting)]
        constraints = _distinct([*map(statement, rules), *items("constraints")])
        rules.reverse()  # They came newest first, also within one message.
        said = {statement(fact): rank for rank, fact in enumerate(sorted(rules, key=when))}
        return packed(
            intent or next((text for text in (*goals, *asked) if text not in constraints), ""),
            {text: said.get(text, -1) for text in constraints},
            _distinct([pending or "", *waiting, *items("open")]),
            _named(known),
            inputs.selector.builder,
            tokens,
        )


def _distinct(texts: Iterable[str]) -> list[str]:
    """Less those that an earlier one holds."""
    kept: list[str] = []
    for text in texts:
        if len(kept) < _MOST_ITEMS and text and not any(text in earlier for earlier in kept):
            kept.append(text)
    return kept


def _unanswered(inputs: TurnInput) -> list[str]:
    last = inputs.window[-1].message if inputs.window else {"role": "user"}
    calls = [f"{c['function']['name']}({c['function']['arguments']})" for c in calls_of(last)]
    return [*([inputs.question.text] if inputs.question else []), *calls]


def _named(known: Iterable[Fact]) -> dict[str, str]:
    named: dict[str, str] = {}
    for fact in known:
        if fact.kind != "entity":
            named.setdefault(fact.key, fact.value)
        elif not any(fact.value in value for value in named.values()):
            named[fact.key] = fact.quote
    return named


def receive(context: SessionContext, package: Handoff) -> None:
    """Constraints become rules and preferences. The rest becomes the state of the current task."""
    if not isinstance(package, Handoff):
        raise InputError("receive takes a Handoff. Make one from its JSON with Handoff(**data).")
    check_json(vars(package), "The handoff")
    state = {"intent": package.intent, "pending": " | ".join(package.pending), **package.facts}
    with context.writing() as (db, head):
        blank = Fact("", "", "state", "handoff", time=now(), task=head.state.task)
        new = [replace(blank, key=key, value=str(value)) for key, value in state.items() if value]
        new += [
            replace(
                blank,
                key=f"rule:{fingerprint(rule)[:8]}",
                value=rule,
                kind="preference" if _is_only_liking(context, rule) else "rule",
                quote=rule,
                task=None,
            )
            for rule in map(str, package.constraints)
        ]
        facts.append(db, head, new)


def _is_only_liking(context: SessionContext, constraint: str) -> bool:
    entry = Entry(0, {"role": "user", "content": constraint}, now())
    kinds = {fact.kind for fact in mine(entry, context.policy)}
    return "preference" in kinds and "rule" not in kinds
