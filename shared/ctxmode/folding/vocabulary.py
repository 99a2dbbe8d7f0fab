"""The words by which tools, arguments and results are understood, in every language at once."""

import re
from functools import cache, lru_cache

from ctxmode.languages import LANGUAGES, load

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[\u3400-\u9fff]+")


@cache
def pattern(name: str, flags: int = 0) -> re.Pattern[str]:
    either = "|".join(filter(None, (load(code, "folding").get(name) for code in LANGUAGES)))
    return re.compile(either, re.VERBOSE | re.IGNORECASE | flags)


@cache
def _kinds() -> dict[str, str]:
    tables = (load(language, "folding")["verbs"] for language in LANGUAGES)
    return {w: kind for table in tables for kind, words in table.items() for w in words.split()}


@lru_cache(maxsize=1024)
def words_of(name: str) -> tuple[str, ...]:
    """The words of a name such as `readFile` or `read_file`, less an MCP server's prefix."""
    return tuple(word.lower() for word in _WORD.findall(name[-200:].rpartition("__")[2]))


@lru_cache(maxsize=1024)
def verbs_in(name: str) -> tuple[str, ...]:
    """What each known word of a name says that the tool does, in order."""
    kinds = _kinds()
    # Chinese is not spaced, and its verbs have two characters.
    words = (
        piece
        for word in words_of(name)
        for piece in ([word] if word.isascii() else [word[i : i + 2] for i in range(len(word))])
    )
    return tuple(kinds[word] for word in words if word in kinds)
