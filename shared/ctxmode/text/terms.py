"""Search terms: stemmed words, and character pairs for scripts written without spaces."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from ctxmode.languages import LANGUAGES, load

UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Vowel signs of Indic scripts are not letters to `\w`, and would break each word into pieces.
_INDIC = r"\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(rf"([{UNSPACED}]+)|([{_INDIC}]+|[^\W_{UNSPACED}]+)")
_ASCII_WORDS = bytes(
    ord(c.lower()) if c.isascii() and c.isalnum() else 32 for c in map(chr, range(256))
)
_NOT_WORD = re.compile(r"[\W_]+")
STOP_WORDS = frozenset(
    word for language in LANGUAGES for word in load(language, "terms")["stop"].split()
)
_REGULAR = {
    form: word
    for word, forms in (group.split(":") for group in load("en", "terms")["irregular"].split())
    for form in forms.split(",")
}
_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


def term(word: str) -> str:
    """What a lower-case word is matched by, or "" if it is not matched at all."""
    return "" if len(word) > 64 else _stem(word)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if word in STOP_WORDS:
        return ""
    with _stemmer_lock:
        return str(_stemmer.stemWord(_REGULAR.get(word, word)))


def ascii_words(text: str) -> list[str]:
    """The words of an ASCII text, in lower case."""
    return text.encode().translate(_ASCII_WORDS).decode().split()


def runs(text: str) -> list[tuple[str, str]]:
    """Each stretch of an unspaced script as (it, ""), and each other word as ("", it)."""
    return _RUN.findall(unicodedata.normalize("NFKC", text).casefold())


def terms(text: str) -> list[str]:
    """The terms of a text in order, repeats included, stop words left out."""
    if text.isascii():
        return list(filter(None, map(term, ascii_words(text))))
    found: list[str] = []
    for unspaced, word in runs(text):
        if unspaced:
            pairs = (unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1)))
            found.extend(pair for pair in pairs if pair not in STOP_WORDS)
        elif stem := term(word):
            found.append(stem)
    return found


def squash(text: str) -> str:
    """The text without case, spaces or punctuation, for comparing word for word."""
    return _NOT_WORD.sub("", unicodedata.normalize("NFKC", text).casefold())
