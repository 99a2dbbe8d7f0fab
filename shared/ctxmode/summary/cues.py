"""What a sentence does and how much it tells, judged from the phrase lists of every language.

An import reads every sentence of a history, so phrases are looked up by their words: a regular
expression with this many branches would cost several times as much.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ctxmode.languages import LANGUAGES, load

HAN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
CHARACTERS_PER_WORD = 1.6

_WORD = re.compile(r"[a-z0-9\u00df-\u052f]+(?:'[a-z]+)?|\^")
_CLAUSE = re.compile(r"[,;:!?.()，；：！？。（）—–]| - ")
_QUOTED = re.compile(
    r'"[^"]{0,400}"|“[^“”]{0,400}”|「[^「」]{0,400}」|(?<!\w)\'[^\']{0,400}\'(?!\w)'
)
_NUMBER = re.compile(r"\d[\w.,:/-]*", re.ASCII)
_NAME = re.compile(r"(?<=[\w] )[A-Z][a-zA-Z]")


class Reading(NamedTuple):
    cues: set[str]
    content: set[str]
    """Its words, or pairs of Chinese characters, without stop words and small talk."""
    specifics: int
    """How many numbers and names it holds."""


@dataclass(frozen=True, slots=True)
class _Lexicon:
    spaced: dict[str, list[tuple[str, str]]]
    """Phrases and their cues, under the word of the phrase that is likely to be rarest."""
    unspaced: dict[str, list[tuple[str, str]]]
    """The same under a phrase's first character."""
    openers: re.Pattern[str]
    empty_words: frozenset[str]
    empty_characters: re.Pattern[str]


@cache
def _lexicon() -> _Lexicon:
    spaced: dict[str, list[tuple[str, str]]] = {}
    unspaced: dict[str, list[tuple[str, str]]] = {}
    empty, openers = {"^"}, []
    for language in LANGUAGES:
        data = load(language, "summary")
        empty.update(data["small_talk"].split(), load(language, "terms")["stop"].split())
        openers += [f"{word} " if word.isascii() else word for word in data["openers"].split()]
        for cue, phrases in data["cues"].items():
            for phrase in map(str.strip, phrases.split(",")):
                if phrase.isascii():
                    key = max(phrase.split(), key=lambda w: (w not in empty, w != "^", len(w)))
                    spaced.setdefault(key, []).append((f" {phrase} ", cue))
                else:
                    entry = (phrase.replace("^", "^ "), cue)
                    unspaced.setdefault(phrase.lstrip("^")[0], []).append(entry)
    characters = sorted((word for word in empty if not word.isascii()), key=lambda w: (-len(w), w))
    return _Lexicon(
        spaced,
        unspaced,
        re.compile(rf"\^ (?:{'|'.join(openers)}){{1,4}}"),
        frozenset(empty),
        re.compile("|".join([*characters, r"[^\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"])),
    )


def read(sentence: str) -> Reading:
    lexicon = _lexicon()
    plain = sentence.lower().replace("’", "'")
    quotes = '"' in plain or " '" in plain or "“" in plain or "「" in plain
    # What stands in quotation marks is someone else's, so it gives no cue.
    clauses = _CLAUSE.sub(" ^ ", _QUOTED.sub(" it ", plain) if quotes else plain)
    found = _WORD.findall(clauses)
    vocabulary = set(found)
    line = lexicon.openers.sub("^ ", f" ^ {' '.join(found)} ^ ")
    hits = [
        hit
        for key in vocabulary & lexicon.spaced.keys()
        for hit in lexicon.spaced[key]
        if hit[0] in line
    ]
    content = (set(_WORD.findall(plain)) if quotes else vocabulary) - lexicon.empty_words
    if not plain.isascii() and HAN.search(plain):
        line += lexicon.openers.sub("^ ", f"^ {' '.join(clauses.split())}")
        keys = lexicon.unspaced.keys() & set(clauses)
        hits += [hit for key in keys for hit in lexicon.unspaced[key] if hit[0] in line]
        for run in lexicon.empty_characters.split(plain):
            content.update([run[i : i + 2] for i in range(len(run) - 1)])
    cues = {cue for _, cue in hits}
    if "idiom" in cues and "rule" in cues and not _rule_beside_idioms(line, hits):
        cues.remove("rule")
    if plain.rstrip("\"'”)").endswith(("?", "？", "吗", "吗。")):
        cues.add("question")
    return Reading(cues, content, len(_NUMBER.findall(sentence)) + len(_NAME.findall(sentence)))


def _rule_beside_idioms(line: str, hits: list[tuple[str, str]]) -> bool:
    for phrase, cue in sorted(hits):
        if cue == "idiom":
            line = line.replace(phrase, " _ ")
    return any(cue == "rule" and phrase in line for phrase, cue in hits)


def words(text: str) -> float:
    """The length in words, or its equivalent for Chinese and for runs such as base64."""
    if text.isascii():
        return max(text.count(" ") + 1, len(text) / 8)
    spaced, characters = HAN.subn("", text)
    return characters / CHARACTERS_PER_WORD + max(len(spaced.split()), len(spaced) / 8)
