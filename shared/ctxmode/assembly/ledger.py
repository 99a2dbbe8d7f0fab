"""The ledger of an agent's run: carried on over turns, and written for the model to read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from ctxmode import folding
from ctxmode.assembly.parts import PartBuilder
from ctxmode.assembly.rounds import actions_of
from ctxmode.assembly.sections import Section, label_cost, line_cost, quoted, section
from ctxmode.assembly.turns import Turn
from ctxmode.facts import FactBook
from ctxmode.ledger import Kind, Ledger, LedgerItem
from ctxmode.messages import is_own_words, text_of

Sent = Mapping[int | None, bool]
"""The positions of the messages in the prompt, and whether each is whole."""

_ROUNDS_OF_A_TASK = 3
_KEPT_SHARE = 1.5
_MISSES = 3
_HEADING = 10
_SHORT_LINE = 50
_SAID: tuple[Kind, ...] = ("task", "kept", "plan", "finding")
# In the order in which they are served: how many of a kind, within what share of the ledger.
# What is not needed stays free for the rounds, so the later shares are small.
_SERVINGS: tuple[tuple[Kind, int, float], ...] = (
    ("plan", 1, 0.6),
    ("changed", 200, 0.5),
    ("failed", 3, 0.4),
    ("task", 2, 0.25),
    ("finding", 3, 0.2),
    ("read", 200, 0.8),
    ("obtained", 80, 0.6),
    ("changed", 200, 0.5),
    ("finding", 40, 0.1),
    ("task", 4, 0.1),
    ("ran", 12, 0.06),
    ("failed", 12, 0.04),
)


def carried(ledger: Ledger, turns: Iterable[Turn], end: int, builder: PartBuilder) -> Ledger:
    """The ledger with what these turns hold past its end."""
    keeper, task, worked = folding.Bookkeeper(ledger), None, 0
    for turn in turns:
        if turn.question and (task is None or is_own_words(turn.question.message)):
            task, worked = turn.question, 0
        for round_ in turn.rounds:
            worked += bool(round_.tools)
            if round_.start < ledger.end or not worked:
                continue
            if task and worked >= _ROUNDS_OF_A_TASK:
                keeper.asked(task.text, task.position)
            # An answer is full of statements, and the summaries have it.
            said = text_of(round_.parts[0].message)
            keeper.said(said, round_.start, 0 if round_.tools else folding.STATED + 1)
            for action, part in zip(actions_of(round_, builder), round_.parts[1:], strict=True):
                if part.entries:
                    keeper.did(action, round_.start, part.entries[0].position)
    return keeper.ledger(end)


def standing(ledger: Ledger, book: FactBook, session: str) -> Ledger:
    """Without what the user has since taken back, or has asked to have forgotten."""

    def told(item: LedgerItem) -> LedgerItem:
        text, detail = item.text, item.detail
        for fact in book.outdated(session, item.position) if item.kind == "task" else ():
            text = text.replace(fact.quote, "…") if fact.quote else text
        if book.veils:
            text, detail = (book.veil(one, session, item.position) for one in (text, detail))
        return (
            item
            if (text, detail) == (item.text, item.detail)
            else replace(item, text=text, detail=detail)
        )

    return replace(ledger, items=tuple(map(told, ledger.items)))


def ledger_section(
    ledger: Ledger, sent: Sent, builder: PartBuilder, tokens: int, expander: str
) -> Section:
    """Less what the messages that are `sent` already say."""
    words = builder.words("ledger", "expand" if expander else "covers")
    top = "- " + words.format(last=ledger.end - 1, tool=expander)
    left = tokens - label_cost("ledger", builder) - line_cost(top, builder)
    body = _lines(ledger, sent, builder, left, spare=int(_KEPT_SHARE * tokens))
    return section("ledger", body and [top, *body], builder)


def lines(ledger: Ledger, builder: PartBuilder, tokens: int) -> list[str]:
    """What matters most within `tokens`, for a reader who has none of the messages."""
    return _lines(ledger, {}, builder, tokens, spare=0)


def _lines(ledger: Ledger, sent: Sent, builder: PartBuilder, tokens: int, spare: int) -> list[str]:
    """`spare` is room beyond `tokens` for results that must survive."""
    waiting = _waiting(ledger, sent)
    chosen: dict[LedgerItem, str] = {}

    def serve(items: Sequence[LedgerItem], room: int) -> int:
        left = room
        misses = 0
        for item in (item for item in items if item not in chosen):
            if line := _line(item, builder, left, room // len(items)):
                chosen[item] = line
                left -= line_cost(line, builder)
            elif (misses := misses + 1) > _MISSES:
                break
        return room - left

    serve(waiting["kept"], spare)
    # The two lists of paths have a heading each, which says how many are not named.
    left = tokens - _HEADING * len({item.kind for item in ledger.items if _is_path(item)})
    for kind, count, share in _SERVINGS:
        left -= serve(waiting[kind][:count], min(max(int(share * tokens), _SHORT_LINE), left))
    shown = [item for item in ledger.items if item in chosen]
    said = [chosen[item] for kind in _SAID for item in shown if item.kind == kind]
    paths = [_paths(waiting[kind], chosen, builder) for kind in ("read", "changed")]
    calls = [chosen[item] for item in shown if item.kind not in _SAID and not _is_path(item)]
    return [*said, *filter(None, paths), *calls]


def _is_path(item: LedgerItem) -> bool:
    return item.kind in ("read", "changed") and not item.detail


def _waiting(ledger: Ledger, sent: Sent) -> dict[Kind, list[LedgerItem]]:
    """Each kind's items, the most wanted first."""

    def is_missing(item: LedgerItem) -> bool:
        if item.kind in ("obtained", "ran"):
            return item.result not in sent  # A folded result says as much.
        called = item.kind == "kept" or sent.get(item.position)
        return not called or (bool(item.detail) and not sent.get(item.result))

    waiting = {kind: ledger.of(kind)[::-1] for kind in get_args(Kind)}
    waiting["finding"] = folding.ranked(ledger.of("finding"))
    # The first task is what the whole run is for.
    waiting["task"] = [*waiting["task"][-1:], *waiting["task"][:-1]]
    changed = {item.text for item in waiting["changed"]}
    waiting["read"] = [item for item in waiting["read"] if item.text not in changed]
    for kind, items in waiting.items():
        # A list of paths would mislead if it lacked those that the prompt shows elsewhere.
        whole_list = any(_is_path(item) and is_missing(item) for item in items)
        waiting[kind] = [i for i in items if is_missing(i) or (whole_list and _is_path(i))]
    return waiting


def _line(item: LedgerItem, builder: PartBuilder, room: int, share: int) -> str:
    """The item within `room`, or nothing. A long text is cut, to its `share` if that will do."""
    if _is_path(item):
        line = quoted(item.text)
    else:
        name = "mended" if item.weight < 0 else item.kind
        position = item.position if item.kind == "plan" else item.result or item.position
        start = f"- {builder.words('ledger', name).format(position=position)}"
        text = f"{item.text} → {item.detail}" if item.detail else item.text
        if item.kind in ("plan", "task", "kept"):
            most = (room if item.kind == "kept" else share) - line_cost(start, builder) - 2

            def cost(text: str) -> int:
                return builder.counter.text(quoted(text))

            if most < _SHORT_LINE // 2 and cost(text) > most:
                return ""
            text = folding.clip(text, most, cost, builder.language)
        line = start + quoted(text)
    return line if line_cost(line, builder) <= room else ""


def _paths(items: Sequence[LedgerItem], chosen: dict[LedgerItem, str], builder: PartBuilder) -> str:
    paths = [item for item in reversed(items) if _is_path(item)]
    if not (names := [chosen[item] for item in paths if item in chosen]):
        return ""
    if more := len(paths) - len(names):
        names.append(builder.words("ledger", "more").format(count=more))
    return f"- {builder.words('ledger', f'{paths[0].kind}_paths')}{', '.join(names)}"
