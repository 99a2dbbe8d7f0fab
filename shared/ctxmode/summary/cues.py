"""What a sentence does and how much it tells, judged from the phrase lists of every language.

An import reads every sentence of a history, so phrases are looked up by their words: a regular
expression with this many branches would cost several times as much.
"""

import re
from dataclasses import dataclass
from functools import cache
from operator import add
from typing import NamedTuple

from ctxmode.languages import LANGUAGES, load

_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
HAN = re.compile(f"[{_UNSPACED}]+")
CHARACTERS_PER_WORD = 1.6

_WORD = re.compile(r"[a-z0-9\u00df-\u052f]+(?:'[a-z]+)?|\^")
_CLAUSE = re.compile(r"[,;:!?.()，；：！？。（）—–]| - ")
_QUOTED = re.compile(
    r'"[^"]{0,400}"|“[^“”]{0,400}”|「[^「」]{0,400}」|(?<!\w)\'[^\']{0,400}\'(?!\w)'
)
_SPECIFIC = re.compile(r"[0-9A-Z](?:(?<=\d)[\w.,:/-]*|(?<=\w .)[a-zA-Z])", re.ASCII)
_ASKING = re.compile("(?:什么|多少|哪[里儿些]?|怎么样|几点|呢)[啊呀呢]?[。！]?$")
_BINDING_CUES = frozenset({"open", "errand"})
_ASCII_CLAUSES = bytes(
    code
    if chr(code).isalnum() or chr(code) == "'"
    else ord("^" if chr(code) in ",;:!?.()" else " ")
    for code in range(256)
)


class Cues(NamedTuple):
    cues: set[str]
    content: set[str]
    """Its words, or pairs of Chinese characters, without stop words and small talk."""
    specifics: int
    """How many numbers and names it holds."""


@dataclass(frozen=True, slots=True)
class _Lexicon:
    phrases: dict[str, list[tuple[str, str]]]
    """Phrases and their cues, each under the word or character of it that is likely rarest."""
    spaced_keys: frozenset[str]
    unspaced_keys: frozenset[str]
    opening_words: frozenset[str]
    openers: re.Pattern[str]
    empty_words: frozenset[str]
    empty_characters: re.Pattern[str]


@cache
def _lexicon() -> _Lexicon:
    phrases: dict[str, list[tuple[str, str]]] = {}
    empty, openers = {"^"}, []
    for language in LANGUAGES:
        data = load(language, "summary")
        empty.update(data["small_talk"].split(), load(language, "terms")["stop"].split())
        openers += data["openers"].split()
        common = set("".join(empty))
        for cue, listed in data["cues"].items():
            for phrase in map(str.strip, listed.split(",")):
                if phrase.isascii():
                    key = max(phrase.split(), key=lambda w: (w not in empty, w != "^", len(w)))
                    phrases.setdefault(key, []).append((f" {phrase} ", cue))
                else:
                    key = min(phrase.lstrip("^"), key=common.__contains__)
                    phrases.setdefault(key, []).append((phrase.replace("^", "^ "), cue))
    either = "|".join(f"{word} " if word.isascii() else word for word in openers)
    unspaced = sorted((word for word in empty if not word.isascii()), key=lambda w: (-len(w), w))
    return _Lexicon(
        phrases,
        frozenset(filter(str.isascii, phrases)),
        frozenset(filter(HAN.match, phrases)),
        frozenset(openers),
        re.compile(rf"\^ (?:{either}){{1,4}}"),
        frozenset(empty),
        re.compile("|".join([rf"[^{_UNSPACED}]+", *unspaced])),
    )


def read(sentence: str) -> Cues:
    lexicon = _lexicon()
    plain = own = sentence.lower().replace("’", "'")
    if '"' in plain or " '" in plain or "“" in plain or "「" in plain:
        # What stands in quotation marks is someone else's, so it gives no cue.
        own = _QUOTED.sub(" it ", plain)
    found = _spaced_words(own)
    vocabulary = set(found)
    content = (vocabulary if own is plain else set(_spaced_words(plain))) - lexicon.empty_words
    line = f" ^ {' '.join(found)} ^ "
    keys = lexicon.spaced_keys & vocabulary
    chinese = not plain.isascii() and HAN.search(plain)
    if chinese:
        line = f" ^ {' '.join(_CLAUSE.sub(' ^ ', own).split())} ^ "
        if keys:
            line = f" ^ {' '.join(found)} ^{line}"
        keys |= lexicon.unspaced_keys.intersection(own)
        for run in lexicon.empty_characters.split(plain):
            content.update(map(add, run, run[1:]))
    if chinese or not lexicon.opening_words.isdisjoint(vocabulary):
        line = lexicon.openers.sub("^ ", line)
    hits = [hit for key in keys for hit in lexicon.phrases[key] if hit[0] in line]
    cues = {cue for _, cue in hits}
    asks = plain.rstrip("\"'”)").endswith(("?", "？", "吗", "吗。"))
    if "idiom" in cues:
        cues -= _BINDING_CUES
    if asks or (chinese and _ASKING.search(plain)):
        cues.add("question")
    return Cues(cues, content, len(_SPECIFIC.findall(sentence)))


def _spaced_words(text: str) -> list[str]:
    """The words, with ^ for the punctuation between clauses."""
    if text.isascii():
        return text.encode().translate(_ASCII_CLAUSES).replace(b"^", b" ^ ").decode().split()
    return _WORD.findall(_CLAUSE.sub("^", text))


def words(text: str) -> float:
    """The length in words, or its equivalent for Chinese and for runs such as base64."""
    if text.isascii():
        return max(text.count(" ") + 1, len(text) / 8)
    spaced = HAN.sub("", text)
    return (len(text) - len(spaced)) / CHARACTERS_PER_WORD + max(
        len(spaced.split()), len(spaced) / 8
    )
