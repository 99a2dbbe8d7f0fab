"""The optional model extractor. The model proposes facts; only those it can quote are kept."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ctxmode.facts.classifier import classify
from ctxmode.facts.grammar import read
from ctxmode.facts.mining import fact_from, mine
from ctxmode.facts.secrets import secrets_in
from ctxmode.facts.standing import Passage
from ctxmode.facts.state import repaired_json
from ctxmode.facts.things.mining import fact_of
from ctxmode.facts.things.values import keyed, plain_key
from ctxmode.facts.verdicts import proposed
from ctxmode.languages import detect, load
from ctxmode.limits import NAME_CHARS
from ctxmode.messages import Message
from ctxmode.policy import Policy
from ctxmode.records import Entry, Fact, FactKind
from ctxmode.steps import Ask, Failure, Steps
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.terms import squash, terms
from ctxmode.text.utterance import utterance, utterance_of

_MESSAGE_TOKENS = 8
_PIECE_TOKENS = 600
"""Small models miss facts in longer pieces, whatever their window."""
_KEY_CHARS = 60
_MOST_PROPOSALS = 50
_QUOTE_SENTENCES = 3


@dataclass(slots=True)
class Extraction:
    facts: list[Fact] = field(default_factory=list)
    rejected: int = 0
    """Proposals with no quote in the source, or a value that their quote lacks or denies."""
    failure: str | None = None
    """Why some or all of the text went unread. Facts found before that are kept."""
    repaired: bool = False
    """A reply was not clean JSON, but could be read."""


class _Sentence(NamedTuple):
    entry: Entry
    start: int
    end: int
    text: str


def extract(
    entries: Sequence[Entry], policy: Policy, count: Callable[[str], int], language: str
) -> Steps[Extraction]:
    """Ask a model for the facts in the users' own words, in at most `policy.model_calls` calls."""
    result = Extraction()
    head = _instructions(policy, count, language)
    # A reply quotes its source, so it needs more room than the source took.
    room = min(_PIECE_TOKENS, (policy.model_window - _size(head, count)) // 3)
    if room < 2 * _MESSAGE_TOKENS:
        result.failure = "extract_prompt leaves no room in model_window"
        return result
    known = {_identity(fact) for entry in entries for fact in mine(entry, policy)}
    for calls, piece in enumerate(_pieces(entries, room, count)):
        if calls == policy.model_calls:
            result.failure = f"the text needs more than model_calls={calls} calls"
            break
        source = "\n".join(sentence.text for sentence in piece)
        reply = yield Ask([*head, {"role": "user", "content": source}])
        if isinstance(reply, Failure):
            result.failure = reply.reason
            break
        for proposal in _proposals(reply, result)[:_MOST_PROPOSALS]:
            if (fact := _verified(proposal, piece)) is None:
                result.rejected += 1
            elif _identity(fact) not in known:
                known.add(_identity(fact))
                result.facts.append(fact)
    result.facts.sort(key=lambda fact: fact.position or 0)
    return result


def _identity(fact: Fact) -> tuple[int | None, bool, str]:
    """A value adds a key to a mined entity, but the model's entity adds nothing to a value."""
    return fact.position, fact.kind == "entity" and fact.source != "model", squash(fact.value)


def _size(messages: list[Message], count: Callable[[str], int]) -> int:
    return sum(count(message["content"]) + _MESSAGE_TOKENS for message in messages)


def _instructions(policy: Policy, count: Callable[[str], int], language: str) -> list[Message]:
    if policy.extract_prompt is not None:
        return [{"role": "system", "content": policy.extract_prompt}]
    data = load(language, "extractor")
    head: list[Message] = [{"role": "system", "content": data["prompt"]}]
    for example in data["examples"]:
        shown: list[Message] = [
            {"role": "user", "content": example["text"]},
            {"role": "assistant", "content": example["reply"]},
        ]
        if _size(head + shown, count) <= policy.model_window // 2:
            head += shown
    return head


def _pieces(
    entries: Sequence[Entry], room: int, count: Callable[[str], int]
) -> Iterator[list[_Sentence]]:
    piece: list[_Sentence] = []
    used = 0
    for entry in entries:
        text = entry.text
        for start, end, voice in utterance_of(entry).sentences if entry.role == "user" else ():
            for a, b, tokens in _fitting(text, start, end, room, count) if voice == "own" else ():
                if piece and used + tokens > room:
                    yield piece
                    piece, used = [], 0
                piece.append(_Sentence(entry, a, b, text[a:b]))
                used += tokens
    if piece:
        yield piece


def _fitting(
    text: str, start: int, end: int, room: int, count: Callable[[str], int]
) -> Iterator[tuple[int, int, int]]:
    tokens = count(text[start:end]) + 1 if end - start <= 10 * room else room + 1
    if tokens <= room or end - start == 1:
        yield start, end, tokens
        return
    middle = (start + end) // 2
    middle = max(text.rfind(" ", (start + middle) // 2 + 1, middle), 0) or middle
    yield from _fitting(text, start, middle, room, count)
    yield from _fitting(text, middle, end, room, count)


def _proposals(reply: str, result: Extraction) -> list[Any]:
    answer = without_reasoning(reply).strip()
    clean = True
    try:
        data = json.loads(answer)
    except (ValueError, RecursionError):
        data, clean = repaired_json(answer), False
    if isinstance(data, dict):
        data = [data] if "quote" in data else data.get("facts")
    if not isinstance(data, list):
        result.failure = "the reply was not a JSON list" if answer else "the reply was empty"
        return []
    result.repaired |= not clean
    return [item for part in data for item in (part if isinstance(part, list) else [part])]


def _verified(proposal: object, piece: list[_Sentence]) -> Fact | None:
    if not isinstance(proposal, dict):
        return None
    key, value, quote = (proposal.get(name) for name in ("key", "value", "quote"))
    if not (
        isinstance(key, str) and isinstance(quote, str) and isinstance(value, str | int | float)
    ):
        return None
    if not (source := _source(squash(quote), piece)):
        return None
    entry, words = source
    if secrets_in(words):
        return None
    own = utterance(words).own
    key = plain_key(key.replace("_", " "))
    if key in ("rule", "preference"):
        verdict = None if "__" in own else proposed(key == "rule", classify([own])[0], read(own))
        if verdict is None:
            return None
        if terms(str(value)) and set(terms(str(value))).isdisjoint(terms(words)):
            return None
        start = entry.text.index(words)
        return fact_from(entry, Passage(start, start + len(words), verdict, own), "model")
    stated = _as_written(str(value), words)
    if not stated or not 0 < len(key) <= _KEY_CHARS or own.endswith(("?", "？")):
        return None
    before, after = _around(stated, words)
    denial = load(detect(words), "extractor")["denial"]
    reach = f"{before} {re.split(denial['end'], after, maxsplit=1, flags=re.IGNORECASE)[0]}"
    if re.search(denial["word"], reach, re.IGNORECASE) or not terms(stated[0]):
        return None
    kind: FactKind = "value"
    if _stems(key).isdisjoint(_stems(f"{before}{stated[0]}{after}")):
        # Code cannot check a key that the user did not say, so the quote has to speak for itself.
        key, kind = f"noted:{stated[0]}"[:NAME_CHARS], "entity"
    start = entry.text.index(words) + stated.start()
    fact = fact_of(entry, key, stated[0], kind, "model", words)
    fact = replace(fact, span=(start, start + len(stated[0])), origin="model", reach="conversation")
    return keyed(fact) if kind == "value" else fact


def _around(value: re.Match[str], quote: str) -> tuple[str, str]:
    """The words before and after a value, within the statement that holds it."""
    cut = re.compile(load(detect(quote), "extractor")["denial"]["statement"], re.IGNORECASE)
    return cut.split(quote[: value.start()])[-1], cut.split(quote[value.end() :])[0]


def _stems(text: str) -> set[str]:
    """Cut short, as the stemmer leaves "allergy" and "allergic" apart."""
    return {term[:5] for term in terms(text)}


def _source(quote: str, piece: list[_Sentence]) -> tuple[Entry, str] | None:
    """The whole sentences that hold a quote, so that it cannot leave out a "not"."""
    if len(quote) < 2:
        return None
    squashed = [squash(sentence.text) for sentence in piece]
    for length in range(1, _QUOTE_SENTENCES + 1):
        for at in reversed(range(len(piece) - length + 1)):
            first, last = piece[at], piece[at + length - 1]
            if first.entry is last.entry and quote in "".join(squashed[at : at + length]):
                words = first.entry.text[first.start : last.end]
                # Sentences on both sides of a pasted block are not one quote.
                if squash(words) == "".join(squashed[at : at + length]):
                    return first.entry, words
    return None


def _as_written(value: str, quote: str) -> re.Match[str] | None:
    """The value in the quote's own spelling. Part of a word or number does not count."""
    words = value.strip(" .。").split()
    if not words or len(value) > len(quote) + 2:
        return None
    pattern = r"\s+".join(map(re.escape, words))
    return re.search(rf"(?<![a-z\d])(?<!\d[.,]){pattern}(?![a-z\d]|[.,]\d)", quote, re.IGNORECASE)
