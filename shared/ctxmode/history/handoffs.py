"""Gathering a handoff from a session, and taking one over."""

from collections.abc import Iterable
from dataclasses import replace

from ctxmode.assembly import ledger
from ctxmode.assembly.anchors import statement, when
from ctxmode.assembly.handoff import Handoff, packed
from ctxmode.assembly.material import Request
from ctxmode.assembly.summaries import known_from, still_true
from ctxmode.errors import InputError
from ctxmode.facts import mine
from ctxmode.facts.things.mining import received
from ctxmode.messages import calls_of, check_json, fingerprint, now
from ctxmode.records import Entry, Fact
from ctxmode.runtime import compacting, ledgers
from ctxmode.runtime.context import SessionContext
from ctxmode.runtime.turn_input import TurnInput, turn_input_of
from ctxmode.store import facts
from ctxmode.summary import first_words

_MOST_ITEMS = 60
_LEDGER_SHARE = 0.4


def handoff(
    context: SessionContext, tokens: int, intent: str | None, pending: str | None
) -> Handoff:
    if not isinstance(tokens, int) or not all(isinstance(t, str | None) for t in (intent, pending)):
        raise InputError("handoff takes tokens as a number, and intent and pending as text.")
    with context.read_view() as view:
        inputs = turn_input_of(context, view, None, Request(system=""), 2**30)
        book, occasion, builder = view.book, view.occasion(), inputs.selector.builder
        known = known_from(book, occasion)
        new = compacting.carried_on(context, view, view.top(), occasion.task, view.head.length)
        run = ledger.lines(ledgers.current(context, view), builder, int(_LEDGER_SHARE * tokens))
        standing = book.standing(occasion, _MOST_ITEMS)
        agreed = book.latest(occasion, ("decision", "commitment"), _MOST_ITEMS)
        agreed = sorted(agreed, key=lambda fact: -fact.strength)
        told = still_true([*view.top(), *(s for s in new if s.level == 0)], known, agreed)

        def items(name: str) -> list[str]:
            return [item for summary in told[::-1] for item in summary.fields.get(name, [])]

        def veiled(text: str) -> str:
            return known.veil(text, None, "")

        # "The fee is not confirmed yet" reads like a limit too, but it is work to be done.
        rules = [fact for fact in standing if fact.kind == "rule"]
        rules += [f for f in standing if f.kind == "preference" and f.value not in items("open")]
        values = [fact for fact in standing if fact.kind == "pin"] + book.state(occasion)
        values += book.latest(occasion, ("value",), _MOST_ITEMS)
        current = book.current(occasion)[::-1]
        values += [fact for fact in current if fact.kind == "value" or fact.safety][:_MOST_ITEMS]
        values += book.latest(occasion, ("entity",), _MOST_ITEMS)
        waiting = _unanswered(inputs)
        # The latest goal, unless that is only the question in hand.
        goals = [goal for goal in items("goals") if not any(goal in text for text in waiting)]
        asked = first_words((entry for entry in inputs.window if entry.role == "user"), known)
        whole = Handoff(
            intent or next(iter(goals), asked[0] if asked else ""),
            {key: veiled(value) for key, value in _named(values).items()},
            _distinct([pending or "", *map(veiled, waiting), *items("open")]),
            _distinct(map(statement, rules)),
            decisions=[veiled(_dated(fact)) for fact in agreed if fact.kind == "decision"],
            commitments=[veiled(_dated(fact)) for fact in agreed if fact.kind == "commitment"],
            ledger=[veiled(line.removeprefix("- ")) for line in run],
        )
        rules.reverse()  # They came newest first, also within one message.
        ranks = {statement(fact): rank for rank, fact in enumerate(sorted(rules, key=when))}
        ranks |= {veiled(_dated(fact)): fact.position or 0 for fact in agreed}
        return packed(whole, ranks, builder, tokens)


def _dated(fact: Fact) -> str:
    speaker = f"{fact.speaker}: " if fact.speaker else ""
    return f"({fact.time[:10]}) {speaker}{statement(fact)}"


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
    """Where two things have the same key, such as two orders, the second is told by its words."""
    named: dict[str, str] = {}
    for fact in dict.fromkeys(known):
        held = any(fact.value in value for value in named.values())
        if held and (fact.kind == "entity" or fact.key in named):
            continue
        key = (
            f"{fact.key} ({fact.about})" if fact.about and fact.about not in fact.key else fact.key
        )
        if fact.kind == "entity" or ("plain" in fact.traits and "record" not in fact.traits):
            named.setdefault(key, statement(fact))
        elif key not in named:
            named[key] = fact.value
        elif fact.kind == "value":
            named[f"{key} ({fact.value})"] = statement(fact)
    return named


def receive(context: SessionContext, package: Handoff) -> None:
    """Constraints, decisions and commitments stay what they are. The rest is the task's state."""
    if not isinstance(package, Handoff):
        raise InputError("receive takes a Handoff. Make one from its JSON with Handoff(**data).")
    check_json(vars(package), "The handoff")
    state = {"intent": package.intent, "pending": " | ".join(package.pending), **package.facts}
    state["work so far"] = "\n".join(map(str, package.ledger))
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
        blank = replace(blank, reach="conversation")
        new += [received(blank, "decision", str(line)) for line in package.decisions]
        new += [received(blank, "commitment", str(line)) for line in package.commitments]
        facts.append(db, head, new)


def _is_only_liking(context: SessionContext, constraint: str) -> bool:
    entry = Entry(0, {"role": "user", "content": constraint}, now())
    kinds = {fact.kind for fact in mine(entry, context.policy)}
    return "preference" in kinds and "rule" not in kinds
