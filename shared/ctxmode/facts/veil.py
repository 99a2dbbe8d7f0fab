"""Covers what the user asked to have forgotten, and secrets, in text that is sent again."""

import re
from collections.abc import Collection, Iterable
from functools import cache

from ctxmode.facts.forgetting import Request
from ctxmode.facts.secrets import asked_for, secrets_in
from ctxmode.languages import LANGUAGES, detect, load
from ctxmode.records import Fact
from ctxmode.text.identifiers import identifiers
from ctxmode.text.sentences import sentence_spans, sentences

_SHORTEST = 3
_NAME = re.compile(r"(?<=[a-z,] )(?:\d+ )?[A-Z][^\W\d_]{2,}(?: [A-Z][^\W\d_]+)*")


def _cover(name: str, text: str) -> str:
    return str(load(detect(text), "labels")["covers"][name])


@cache
def _covers() -> re.Pattern[str]:
    covers = (load(language, "labels")["covers"]["forgotten"] for language in LANGUAGES)
    return re.compile("|".join(map(re.escape, covers)))


def is_veiled(text: str) -> bool:
    """Whether nothing is left of a text but the mark that it was forgotten."""
    return not _covers().sub("", text).strip()


def _any_of(texts: Iterable[str]) -> re.Pattern[str] | None:
    ordered = sorted(texts, key=len, reverse=True)
    either = "|".join(map(re.escape, ordered))
    return re.compile(f"(?<![A-Za-z0-9])(?:{either})(?![A-Za-z0-9])") if ordered else None


def _telling(fact: Fact) -> list[str]:
    """The parts of a forgotten fact by which a reply may have repeated it."""
    if fact.kind in ("value", "entity", "secret"):
        return [fact.value]
    if fact.kind == "attribute":
        return [*_NAME.findall(fact.quote), *(item.value for item in identifiers(fact.quote))]
    return []


class Veil:
    """What one state of a book hides. `current` are the facts that still hold."""

    def __init__(
        self, requests: Collection[tuple[Request, list[Fact]]], current: Collection[Fact]
    ) -> None:
        self._secrets = {fact.value: fact.about for fact in current if fact.kind == "secret"}
        self._any_secret = _any_of(self._secrets)
        # What the user has said again since is no longer forgotten.
        again = (
            "\n".join(f.quote for f in current if f.source == "user" and f.kind != "forget")
            if requests
            else ""
        )
        self._requests = [
            (request, {part for fact in hidden for part in sentences(fact.quote)})
            for request, hidden in requests
        ]
        values = {value for _, hidden in requests for fact in hidden for value in _telling(fact)}
        self._values = _any_of(v for v in values if len(v) >= _SHORTEST and v not in again)

    def forgetting(self, text: str, session: str, position: int | None, time: str) -> str:
        if not self._requests or not text.strip():
            return text
        cover = _cover("forgotten", text)
        later = [pair for pair in self._requests if pair[0].follows(session, position, time)]
        if any(request.covers(session, position, time) for request, _ in later):
            return cover
        veiled = text
        for start, end in reversed(sentence_spans(text)) if later else ():
            sentence = text[start:end]
            if any(
                request.names(sentence) or any(quote in sentence for quote in quotes)
                for request, quotes in later
            ):
                after = veiled[end:]
                veiled = (
                    veiled[:start] + cover + after.removeprefix(f" {cover}").removeprefix(cover)
                )
        veiled = self.without_values(veiled)
        return text if veiled == text else veiled

    def without_values(self, text: str) -> str:
        return self._values.sub(_cover("forgotten", text), text) if self._values else text

    def without_secrets(self, text: str, question: str) -> str:
        found = secrets_in(text)
        if not found and not (self._any_secret and self._any_secret.search(text)):
            return text
        wanted, cover, veiled = asked_for(question), _cover("secret", text), text
        for start, end, kind in reversed(found):
            if kind not in wanted:
                veiled = veiled[:start] + cover + veiled[end:]
        if self._any_secret:
            veiled = self._any_secret.sub(
                lambda match: match[0] if self._secrets[match[0]] in wanted else cover, veiled
            )
        return text if veiled == text else veiled
