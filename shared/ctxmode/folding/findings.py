"""The sentences in which an agent says what it has found out."""

import re
from collections.abc import Iterator

from ctxmode.folding.vocabulary import pattern
from ctxmode.text.ends import ends
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.sentences import sentences

STATED = 2
"""The least weight of a sentence that calls itself a finding or gives a cause."""

_READ = 6000
_LONGEST = 400
_FEWEST_LETTERS = 24
_FEWEST_PLAIN_LETTERS = 45
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_OPENING = re.compile(r"(?i:thought|思考)[:：]\s*|[-*•#>]+\s+|\d{1,2}[.)]\s+")
_SPECIFIC = re.compile(r"`|\d|\w[_/.]\w|[a-z][A-Z]|[A-Z]{3}")


def findings_in(said: str) -> Iterator[tuple[str, int]]:
    """Each with its weight. What the agent only intends, asks or supposes is no finding."""
    prose = _CODE.sub("\n", ends(without_reasoning(said), _READ))
    announced = False
    for whole in sentences(prose):
        sentence = whole[start.end() :] if (start := _OPENING.match(whole)) else whole
        marked = bool(pattern("finding").search(sentence))
        if sentence.rstrip("*").endswith((":", "：")):
            announced = marked
            continue
        weight = 3 if marked or announced else 2 * bool(pattern("explanation").search(sentence))
        announced = announced and start is not None
        if not _is_statement(sentence, marked):
            continue
        weight += bool(_SPECIFIC.search(sentence))
        if not marked and pattern("condition").search(sentence):
            weight = 0
        if weight or _size(sentence) >= _FEWEST_PLAIN_LETTERS:
            yield ends(sentence, _LONGEST, gap=" … "), weight


def _size(sentence: str) -> int:
    """In bytes, by which a Chinese sentence is about as long as the same in English."""
    return len(sentence.encode("utf-8", "replace"))


def _is_statement(sentence: str, marked: bool) -> bool:
    if _size(sentence) < _FEWEST_LETTERS or sentence[-1] in "?？":
        return False
    if pattern("intention").match(sentence):
        return False
    return marked or not any(pattern(name).search(sentence) for name in ("supposition", "passing"))
