"""The tree of summaries: merging them upwards, finding its top, and fitting that to a budget."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ctxmode.languages import LANGUAGES, load
from ctxmode.policy import Policy
from ctxmode.records import Summary
from ctxmode.summary.cues import read, words
from ctxmode.summary.items import ASSISTANT_WEIGHT, BINDING, Item, choose

_ITEM_TOKENS, _SUMMARY_TOKENS = 3, 12


def merges(
    frontier: Sequence[Summary], policy: Policy, count: Callable[[str], int]
) -> list[Summary]:
    """The new parents that one task's top summaries call for, each after its children."""
    parents, width = [], policy.summary_merge
    stack: list[Summary] = []
    for summary in frontier:
        stack.append(summary)
        while len(stack) >= width and len({child.level for child in stack[-width:]}) == 1:
            stack[-width:] = [_merged(stack[-width:], policy)]
            parents.append(stack[-1])
    return parents


def _merged(children: Sequence[Summary], policy: Policy) -> Summary:
    labels = [load(language, "summary") for language in LANGUAGES]
    not_user = tuple(x[key].format(name="") for x in labels for key in ("assistant", "tool"))
    items = []
    for index, child in enumerate(children):
        # A summary does not say in what order its fields' lines were spoken. What it lists as open
        # was open at its end, so that comes last.
        for field in sorted(child.fields, key=lambda name: name == "open"):
            kept_as = field if field in policy.summary_fields else "state"
            if kept_as in policy.summary_fields:
                for text in child.fields[field]:
                    weight = ASSISTANT_WEIGHT if text.startswith(not_user) else 1.0
                    items.append(Item(text, kept_as, read(text), words(text), index, weight))
    first, last = children[0], children[-1]
    fields = choose(items, policy.summary_words, policy)
    return Summary(
        first.level + 1, first.start, last.end, fields, first.task, first.first_time, last.last_time
    )


def frontier(summaries: Iterable[Summary]) -> list[Summary]:
    """The summaries that no higher one of the same task covers, oldest first."""
    top = []
    reached: dict[str, int] = {}
    for summary in sorted(summaries, key=lambda s: (s.start, -s.level)):
        if summary.end > reached.get(summary.task, -1):
            top.append(summary)
            reached[summary.task] = summary.end
    return top


def shrink(summaries: Sequence[Summary], tokens: int, cost: Callable[[str], int]) -> list[Summary]:
    """The summaries with as many of their items as fit. One left with none is dropped.

    Old questions go first, then the middle of the conversation. Constraints and open items go last.
    """
    last = len(summaries) - 1
    ranked = sorted(
        # The newest outlasts the oldest, and within a summary state goes before goals.
        (_tier(field, text), min(i + 0.5, last - i), field == "state", -n, i, field, text)
        for i, summary in enumerate(summaries)
        for field, items in summary.fields.items()
        for n, text in enumerate(items)
    )
    kept: dict[int, set[tuple[str, int]]] = {}
    for _, _, _, place, index, field, text in ranked:
        price = cost(text) + _ITEM_TOKENS + (0 if index in kept else _SUMMARY_TOKENS)
        if price <= tokens:
            tokens -= price
            kept.setdefault(index, set()).add((field, -place))
    return [_with_only(summaries[index], kept[index]) for index in sorted(kept)]


def _tier(field: str, text: str) -> int:
    return 0 if field in BINDING else 2 if text.endswith(("?", "？")) else 1


def _with_only(summary: Summary, places: set[tuple[str, int]]) -> Summary:
    if len(places) == sum(map(len, summary.fields.values())):
        return summary
    fields = {
        field: kept
        for field, items in summary.fields.items()
        if (kept := [text for n, text in enumerate(items) if (field, n) in places])
    }
    return replace(summary, fields=fields)
