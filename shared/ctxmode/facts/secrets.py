"""Finds passwords, keys and card numbers, and tells whether a question asks for one."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from ctxmode.languages import LANGUAGES, load
from ctxmode.memo import remembering

_CACHED_BYTES = 4_000_000
_KINDS = ("password", "key", "card")
_TOKEN_CHARS = 16
_LONG_TOKEN = re.compile(r"[\w-]{20}|://[^\s/@]+@", re.ASCII)
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "basic_auth": "BasicAuthDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
_OTHER_KEYS = r"\b(?:sk[-_]|hf_|gsk_|github_pat_|gh[pousr]_|AIza)(?=[\w-]*\d)[\w-]{16,}"
"""Those of model providers, which detect-secrets lacks."""
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\w+/=]*(?:-----END [A-Z ]*-----)?")
_REST_OF_TOKEN = re.compile(r"(?:\.?[\w+/=-])*", re.ASCII)
_DIGITS = re.compile("[0-9][0-9]{3}[ -]?[0-9]")
_CARD = re.compile(
    r"(?<![\w.-])(?:[3-6]\d{3}|2[2-7]\d\d)(?:[ -]?\d){11,12}(?:[ -]?\d{3})?(?![\d-])", re.ASCII
)
_PLAIN_WORD = re.compile(
    r"[A-Z]?[a-z]+(?:-[a-z]+)?|[A-Z_]+|[$<{%\[].*|[\w.]+[(\[].*|[a-z_]+(?:\.[a-z_]+)+|\d{1,3}(?:[-+]\w*)?"
)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


@cache
def _words(name: str, shape: str = "{}") -> re.Pattern[str]:
    either = "|".join(load(language, "secrets")[name] for language in LANGUAGES)
    return re.compile(shape.format(f"(?:{either})"), re.IGNORECASE | re.ASCII)


@cache
def _clue() -> re.Pattern[str]:
    return re.compile("|".join(load(language, "secrets")["clue"] for language in LANGUAGES))


@cache
def _vendors() -> list[re.Pattern[str]]:
    found = [re.compile(_OTHER_KEYS, re.ASCII)]
    for module, name in _DETECTORS.items():
        found += getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
    return found


def _searched(text: str) -> tuple[Secret, ...]:
    kept: list[Secret] = []
    for secret in sorted((*_labelled(text), *_by_shape(text)), key=lambda s: (s.start, -s.end)):
        if not kept or secret.start >= kept[-1].end:
            kept.append(secret)
    return tuple(kept)


secrets_in = remembering(_searched, _CACHED_BYTES)
"""In order, and not overlapping. Recall shows the same passages again and again."""


def _labelled(text: str) -> Iterator[Secret]:
    given = _words("gives", r"""{}\s{{0,3}}(?P<mark>["'`“‘「])?(?P<value>[!#-&(-_a-~]{{3,200}})""")
    for kind in _KINDS if _clue().search(text.lower()) else ():
        for label in _words(kind).finditer(text):
            if not (match := given.match(text, label.end())):
                continue
            start, value = match.start("value"), match["value"].rstrip(".,;:)?")
            if not _PLAIN_WORD.fullmatch(value) or match["mark"] or _is_all(kind, match):
                yield Secret(start, start + len(value), kind)


def _is_all(kind: str, match: re.Match[str]) -> bool:
    """A plain word is a password if the clause ends with it, and it does not describe one."""
    value = match["value"].rstrip(".,;:)")
    if value.isdigit():
        return kind == "card"
    after = match.string[match.start("value") + len(value) :][:2]
    stated = match.string[match.start() : match.start("value")].strip()
    alone = after[:1] in ("", ".", ",", "\n", "。", "，") and value.isalpha()
    return (
        kind == "password" and bool(stated) and alone and not _words("describes").fullmatch(value)
    )


def _by_shape(text: str) -> Iterator[Secret]:
    for match in _CARD.finditer(text) if _DIGITS.search(text) else ():
        digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
        luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
        # One in ten order numbers passes the check too.
        grouped = len(digits) < len(match[0])
        named = _words("pays").search(text, max(0, match.start() - 60), match.end() + 30)
        if (luhn % 10 == 0 and grouped) or named:
            yield Secret(*match.span(), "card")
    long = max(map(len, text.split()), default=0) >= _TOKEN_CHARS and _LONG_TOKEN.search(text)
    if not long and "PRIVATE KEY" not in text:
        return
    yield from (Secret(*match.span(), "key") for match in _PRIVATE_KEY.finditer(text))
    for pattern in _vendors():
        for match in pattern.finditer(text):
            if match[0].startswith("://"):
                yield Secret(*match.span(1), "password")
            elif rest := _REST_OF_TOKEN.match(text, match.end()):
                yield Secret(match.start(), rest.end(), "key")


def asked_for(question: str) -> set[str]:
    """The kinds of secret that a question wants to be told, or to have used."""
    if not _words("asks").search(question) or _words("discusses").search(question):
        return set()
    return {kind for kind in _KINDS if _words(kind).search(question)}
