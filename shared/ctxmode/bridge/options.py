"""Refusing a wrong keyword when an adapter is made, in words for someone leaving a built-in."""

from collections.abc import Iterable
from inspect import signature

from ctxmode.errors import InputError
from ctxmode.session import Session

_KEYWORDS = tuple(name for name in signature(Session).parameters if name != "session_id")


def check_keywords(names: Iterable[str]) -> None:
    """`names` are the keywords that an adapter has no use for itself."""
    if unknown := [name for name in names if name not in _KEYWORDS]:
        raise InputError(
            f"ctxmode has no keyword {unknown[0]!r} here. Sizes and strategies go in "
            f"policy=Policy(window=..., mode=...). Every adapter takes {', '.join(_KEYWORDS)}."
        )


def check_reserve(reserve: object) -> None:
    if reserve is not None and (type(reserve) is not int or reserve < 0):
        raise InputError(f"reserve must be a number of tokens; got {reserve!r:.40}.")
