"""Dates, times, amounts, codes and addresses: the parts of a text that must not be paraphrased."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from ctxmode.languages import LANGUAGES, load, possible_in


class Identifier(NamedTuple):
    kind: str
    """url, email, date, time, amount, phone, id, or the name of the user's pattern."""
    value: str
    start: int
    end: int


_CLUE = re.compile(r"[\d@月元块点时]|://|[wW]{3}\.|[A-Z]{5}| [apAP][mM]\b|[cC]lock")
_CODE_CLUE = re.compile(r"[\dA-Z](?:[\dA-Z]{4}|(?<=\d)(?:\d\d|[A-Za-z]\d))")
_LOOK_BACK = 40
_BEFORE_A_CLUE = 20
"""No identifier starts in an earlier word than the one so far back: "September the 3rd"."""
_URL = r"(?:https?://|www\.)[!#-&(-;=?-\[\]_a-z~]{1,2000}"
_EMAIL = r"(?<![.+_-])[a-z0-9][a-z0-9._+-]{0,63}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,6}"
_PHONE = (
    r"(?:\+\d{1,3}[ -]?(?:\(\d{1,4}\) ?)?\d{1,12}(?:[ -]\d{2,8}){0,4}(?<=[\d -]{7})"
    r"|(?:1[ -])?(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}"
    r"|0\d{2,3}-\d{7,8}|0\d{2,4} \d{3,4} ?\d{3,4}|1[3-9]\d[ -]?\d{4}[ -]?\d{4})(?![a-z\d]|-\d)"
)
# Any run that might be a code. `_code_kind` decides, so that a refused run is read only once.
_CODE = r"\#?(?:(?=[a-z_-]{0,24}\d)[a-z\d]{1,64}+(?:[_-][a-z\d]{1,64}+){0,8}+|(?-i:[A-Z]{5,8}))"


@cache
def _scanner(languages: tuple[str, ...]) -> re.Pattern[str]:
    kinds = {"url": _URL, "email": _EMAIL}
    for kind in ("date", "time", "amount"):
        kinds[kind] = "|".join(form for language in languages for form in _forms(language, kind))
    kinds |= {"phone": _PHONE, "code": _CODE}
    either = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items())
    return re.compile(rf"(?<![a-z\d])(?:{either})", re.IGNORECASE)


def _forms(language: str, kind: str) -> Iterator[str]:
    data = load(language, "facts-identifiers")
    for form in data[kind]:
        for name, part in data["parts"].items():
            form = form.replace(name, part)
        yield form


@cache
def _label(name: str) -> re.Pattern[str]:
    either = "|".join(load(language, "facts-identifiers")[name] for language in LANGUAGES)
    return re.compile(rf"(?<![a-z])(?:{either})\Z", re.IGNORECASE)


@cache
def _measure() -> re.Pattern[str]:
    return re.compile(rf"\d+(?:-\d{{1,4}})?(?:{load('en', 'facts-identifiers')['units']})?", re.I)


def identifiers(text: str, patterns: Mapping[str, str] = MappingProxyType({})) -> list[Identifier]:
    """The identifiers of a text, in order.

    `patterns` maps a kind to a regular expression, whose first group is the value if it has one.
    Where one of them overlaps a built-in kind, it wins.
    """
    own = [
        Identifier(kind, match[group], *match.span(group))
        for kind, pattern in patterns.items()
        for match in re.finditer(pattern, text)
        if match[group := min(1, match.re.groups)]
    ]
    found = list(_built_in(text, clue.start())) if (clue := _CLUE.search(text)) else []
    if not own:
        return found
    taken = bytearray(len(text))
    for item in own:
        taken[item.start : item.end] = b"\1" * len(item.value)
    own += (item for item in found if not any(taken[item.start : item.end]))
    return sorted(own, key=lambda item: item.start)


def codes(text: str, patterns: Mapping[str, str] = MappingProxyType({})) -> list[Identifier]:
    """Only order numbers and the like, and the user's own kinds. Quick on prose that has none."""
    if not patterns and not _CODE_CLUE.search(text):
        return []
    return [item for item in identifiers(text, patterns) if item.kind in ("id", *patterns)]


def _built_in(text: str, clue: int) -> Iterator[Identifier]:
    first = text.rfind(" ", 0, max(clue - _BEFORE_A_CLUE, 0)) + 1
    for match in _scanner(possible_in(text)).finditer(text, first):
        kind, value, start = match.lastgroup, match[0], match.start()
        if kind == "url":
            value = value.rstrip(".,;:!?]" if "(" in value else ".,;:!?])")
        elif kind == "code":
            kind = _code_kind(match)
        if kind:
            yield Identifier(kind, value, start, start + len(value))


def _code_kind(match: re.Match[str]) -> str | None:
    code, text, start = match[0], match.string, match.start()
    after = text[match.end() : match.end() + 1]
    if len(code) < 3 or (after.isascii() and after.isalnum()):
        return None
    before = max(0, start - _LOOK_BACK)
    digits = sum(map(str.isdigit, code))
    if digits >= 7 and code[0].isdigit() and _label("phone_label").search(text, before, start):
        return "phone"
    if code.isdigit():
        return "id" if digits >= 8 or _label("label").search(text, before, start) else None
    if _measure().fullmatch(code) and not (digits >= 9 and code[-1].isdigit()):
        return None
    if digits and (
        (code[0] == "#" and digits >= 3) or (len(code) >= 5 and (digits >= 3 or code.isupper()))
    ):
        return "id"
    return "id" if _label("label").search(text, before, start) else None
