"""The facts of new messages: mined, named by a model, and put to the application for approval."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ctxmode.errors import InputError
from ctxmode.facts import HEAD_MODEL, mine, named_entities, sentences_to_embed, written_fact
from ctxmode.policy import Policy
from ctxmode.records import Entry, Fact
from ctxmode.runtime.context import SessionContext
from ctxmode.steps import Failure
from ctxmode.store import facts, log

Vectors = Mapping[str, NDArray[np.float32]]

_TEXTS = 32
_OTHER_LANGUAGES = "rules in other languages"
_NER_CHARS = 2000
_NAMES = "named entities"
_FOR_ONE_AGENT = ("pin", "rule", "preference", "retire")


def mined(
    entries: Iterable[Entry],
    earlier: Sequence[Entry],
    policy: Policy,
    vectors: Vectors | None = None,
) -> Iterator[list[Fact]]:
    """For each entry, its facts. A verdict that took the embedder cannot be reached without it."""
    before = deque(earlier, log.EARLIER)
    for entry in entries:
        if entry.role not in ("user", "assistant"):
            yield []
            continue
        found = mine(entry, policy, [one for one in before if one.task == entry.task], vectors)
        if vectors and any(sentence in vectors for sentence in sentences_to_embed(entry)):
            found = [replace(fact, origin="model") for fact in found]
        yield found
        before.append(entry)


def sentence_vectors(context: SessionContext, entries: Iterable[Entry]) -> Vectors:
    """For the judge of other languages, which was trained on one model's vectors."""
    models, vectors = context.models, dict[str, NDArray[np.float32]]()
    if models.embedder is None or not models.embedder_name.endswith(HEAD_MODEL.rpartition("/")[2]):
        return vectors
    texts = list(dict.fromkeys(text for entry in entries for text in sentences_to_embed(entry)))
    for first in (
        range(0, len(texts), _TEXTS) if texts and not context.rests(_OTHER_LANGUAGES) else ()
    ):
        rows = models.embed(batch := texts[first : first + _TEXTS])
        if isinstance(rows, Failure):
            context.fell_back(_OTHER_LANGUAGES, rows, recurring=True)
            break
        vectors.update(zip(batch, rows, strict=True))
    return vectors


def for_agent(fact: Fact, agent: str | None) -> Fact:
    """Rules stay with the agent that was told them. Who the user is, and their safety, do not."""
    stays = agent and fact.kind in _FOR_ONE_AGENT and not fact.safety
    return replace(fact, agent=agent) if stays else fact


def named(context: SessionContext, entries: Sequence[Entry]) -> dict[int, list[Fact]]:
    """By position, the names that the application's model finds."""
    found: dict[int, list[Fact]] = {}
    ner = context.models.ner
    for entry in entries if ner and not context.rests(_NAMES, ner) else ():
        if entry.role not in ("user", "assistant") or not entry.text.strip():
            continue
        names = context.models.call("named-entity model", ner, entry.text[:_NER_CHARS])
        if not isinstance(names, Failure):
            try:
                entities = named_entities(entry, names)
                found[entry.position] = [replace(fact, origin="model") for fact in entities]
                continue
            except InputError as error:
                names = Failure(str(error))
        context.fell_back(_NAMES, names, recurring=True, model=ner)
        break
    return found


def approved(
    context: SessionContext, found: Sequence[Fact], digest: str
) -> tuple[list[Fact], bool]:
    """One message's facts as `on_fact` leaves them, and whether it held back a lasting one."""
    kept = [for_agent(fact, context.scope.agent) for fact in found]
    if context.models.on_fact is None:
        return kept, False
    answers = [(f, _answer(context, f)) for f in facts.identified(kept, context.id, digest)]
    held_back = any(fact.reach == "lasting" and answer != fact for fact, answer in answers)
    return [answer for _, answer in answers if answer], held_back


def _answer(context: SessionContext, fact: Fact) -> Fact | None:
    if fact.kind in ("retire", "forget"):
        return fact
    answer = context.models.call("on_fact callback", context.models.on_fact, fact)
    if answer is True or answer == fact:
        return fact
    if isinstance(answer, Fact) and isinstance(answer.value, str):
        # Its message no longer says what it says, so it cannot be derived from that again.
        answer = replace(answer, origin="received", position=fact.position)
        if answer.value != fact.value and answer.quote == fact.quote:
            answer = replace(answer, quote=fact.quote.replace(fact.value, answer.value))
        if answer.value != fact.value and facts.family_of(answer) == "statement":
            answer = replace(answer, traits=written_fact(answer.value, answer.time, answer).traits)
        return answer
    if answer not in (None, False):
        wrong = Failure(f"the on_fact callback returned {type(answer).__name__}, not a Fact")
        context.fell_back(
            "a fact, which was not kept", answer if isinstance(answer, Failure) else wrong
        )
    return None
