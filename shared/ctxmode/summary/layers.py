"""The tree of summaries: merging them upwards, finding its top, and fitting that to a budget."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from ctxmode.policy import Policy
from ctxmode.records import Summary
from ctxmode.summary.extractive import VERSION
from ctxmode.summary.items import BINDING, choose, items_of, only, placed_lines

_ITEM_TOKENS, _ENTRY_TOKENS = 1, 12
_FADING = 0.8
"""What a line is worth for each summary between it and the nearer end of the conversation."""


def merges(frontier: Sequence[Summary], policy: Policy) -> list[Summary]:
    """The new parents that one task's top summaries call for, each after its children."""
    parents, width = [], policy.summary_merge
    stack: list[Summary] = []
    for summary in frontier:
        stack.append(summary)
        while len(stack) >= width and len({child.level for child in stack[-width:]}) == 1:
            stack[-width:] = [merged(stack[-width:], policy)]
            parents.append(stack[-1])
    return parents


def merged(children: Sequence[Summary], policy: Policy) -> Summary:
    items = [item for child in children for item in items_of(child, policy.summary_fields)]
    first, last = children[0], children[-1]
    fields, places = choose(items, policy.summary_words, policy)
    extent = (first.level + 1, first.start, last.end)
    times = (first.first_time, last.last_time)
    return Summary(*extent, fields, first.task, *times, places=places, version=VERSION)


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
    """The summaries with as many of their lines as fit. One left with none is dropped.

    The lines that tell least go first, those from the middle of the conversation the sooner. Open
    items go last. No line stays without the first of its topic.
    """
    last = len(summaries) - 1
    lines = sorted(
        (place.position, place.offset, index, name, text, place)
        for index, summary in enumerate(summaries)
        for name, text, place in placed_lines(summary)
    )
    first = {p.topic: p for *_, name, _, p in reversed(lines) if name not in BINDING}
    # The newest summary outlasts the oldest.
    lines.sort(
        key=lambda line: (
            line[3] not in BINDING,
            -line[5].worth * _FADING ** min(line[2] + 0.5, last - line[2]),
        )
    )
    kept, entries = set(), set()
    # A wish and what came of it are worth the same, and stay or go together.
    for (index, topic, _, binds), group in groupby(
        lines, key=lambda line: (line[2], line[5].topic, line[5].worth, line[3] in BINDING)
    ):
        together = [line[3:] for line in group]
        price = sum(cost(text) + _ITEM_TOKENS for _, text, _ in together)
        price += 0 if (index, topic) in entries else _ENTRY_TOKENS
        alone = binds or topic < 0 or first[topic] == together[0][2]
        if price <= tokens and (alone or (index, topic) in entries):
            tokens -= price
            kept.update(together)
            entries.add((index, topic))
    shrunk = (only(summary, lambda *line: line in kept) for summary in summaries)
    return [summary for summary in shrunk if any(summary.fields.values())]
