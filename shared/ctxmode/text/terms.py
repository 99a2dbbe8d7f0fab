"""Search terms: stemmed words, and character pairs for scripts written without spaces."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from ctxmode.languages import LANGUAGES, load

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Vowel signs of Indic scripts are not letters to `\w`, and would break each word into pieces.
_INDIC = r"\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(rf"([{_UNSPACED}]+)|([{_INDIC}]+|[^\W_{_UNSPACED}]+)")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_NOT_WORD = re.compile(r"[\W_]+")
_STOP = frozenset(
    word for language in LANGUAGES for word in load(language, "terms")["stop"].split()
)
_REGULAR = {
    form: word
    for word, forms in (group.split(":") for group in load("en", "terms")["irregular"].split())
    for form in forms.split(",")
}
_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(_REGULAR.get(word, word)))


def terms(text: str) -> list[str]:
    """The terms of a text in order, repeats included, stop words left out."""
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower())
        return [_stem(word) for word in words if word not in _STOP and len(word) <= 64]
    found: list[str] = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced:
            pairs = (unspaced[i : i + 2] for i in range(max(1, len(unspaced) - 1)))
            found.extend(pair for pair in pairs if pair not in _STOP)
        elif word not in _STOP and len(word) <= 64:
            found.append(_stem(word))
    return found


def squash(text: str) -> str:
    """The text without case, spaces or punctuation, for comparing word for word."""
    return _NOT_WORD.sub("", unicodedata.normalize("NFKC", text).casefold())


def is_stop_word(word: str) -> bool:
    return word in _STOP
