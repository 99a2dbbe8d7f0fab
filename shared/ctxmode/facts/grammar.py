"""Reads a sentence against a language's `rules.toml`.

That file has four layers. `words` are lists, used in any pattern as `{name}`. `rewrites` bring a
sentence to a plain form. `features` are patterns over that form, such as "is a prohibition".
`cues` combine features into a verdict. Features are compiled and tested only when a cue needs them.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from ctxmode.languages import detect, load

SENTENCE_CHARS = 600
"""Only this much of a sentence is read, which bounds the work of every pattern."""

_NAME = re.compile(r"\{([a-z_]+)\}")
_TOKEN = re.compile(r"[^\W_]+(?:'[a-z]+)?|_+|[?$]|[;:(—–]|,(?!\d{3})| -+ ")
_BREAKS = {*",;:(—–", " - ", " -- "}
_CHINESE_BREAK = re.compile(r"[,;:(—–!。]+")
_CHINESE_NOISE = re.compile(r"[^\w?,;:(—–!。]+|(?<=_)_+")


class Verdict(NamedTuple):
    kind: Literal["rule", "preference", "lift", "none"]
    strength: int
    """From 9, an explicit standing instruction, down to 1, a passing liking."""


NOTHING = Verdict("none", 0)


class Grammar:
    def __init__(self, language: str) -> None:
        self.language = language
        self.data = load(language, "rules")
        self.cues = [
            (Verdict(kind, strength), [_condition(part) for part in needs.split()])
            for kind, strength, needs in self.data["cues"]
        ]
        self._rewrites = [(re.compile(self._expand(a)), b) for a, b in self.data["rewrites"]]
        self._features: dict[str, re.Pattern[str]] = {}

    def _expand(self, pattern: str) -> str:
        words = self.data["words"]
        return _NAME.sub(lambda m: f"(?:{self._expand(words[m[1]])})", pattern.replace("\n", ""))

    def compile(self, *patterns: str) -> re.Pattern[str]:
        either = "|".join(f"(?:{self._expand(pattern)})" for pattern in patterns)
        if self.language != "en":
            return re.compile(either)
        # The leading space lets the engine skip from word to word.
        either = either.replace("^¶", "(?<=^ )¶").replace(" $", "(?= $)")
        return re.compile(f" (?:{either})(?= |$)")

    def feature(self, name: str) -> re.Pattern[str]:
        if (pattern := self._features.get(name)) is None:
            pattern = self._features[name] = self.compile(*self.data["features"][name])
        return pattern

    def plain(self, sentence: str) -> str:
        """The sentence in the form that features are written for."""
        text = unicodedata.normalize("NFKC", sentence[:SENTENCE_CHARS]).lower().replace("’", "'")
        if self.language == "en":
            text = f" ¶ {' '.join(map(self._spell, _TOKEN.findall(text)))} ¶ "
        else:
            text = f"¶{_CHINESE_BREAK.sub('¶', _CHINESE_NOISE.sub('', text))}¶"
        for pattern, replacement in self._rewrites:
            text = pattern.sub(replacement, text)
        return text

    def _spell(self, token: str) -> str:
        if spelled := self.data["spellings"].get(token):
            return str(spelled)
        if token.isalnum():
            return token
        for ending, word in self.data["endings"].items():
            if token.endswith(ending):
                return f"{token.removesuffix(ending)} {word}"
        return "¶" if token in _BREAKS else "_" if token[0] == "_" else token


def _condition(text: str) -> tuple[bool, list[str]]:
    return text[0] != "!", text.lstrip("!").split("|")


@cache
def grammar_of(language: str) -> Grammar:
    return Grammar(language)


class Reading:
    """One sentence, and the features found in it so far."""

    __slots__ = ("_found", "grammar", "text", "verdict")

    def __init__(self, sentence: str) -> None:
        self.grammar = grammar_of(detect(sentence[:SENTENCE_CHARS]))
        self.text = self.grammar.plain(sentence)
        self._found: dict[str, bool] = {}
        self.verdict = self._judge()

    def has(self, feature: str) -> bool:
        found = self._found.get(feature)
        if found is None:
            found = self._found[feature] = bool(self.grammar.feature(feature).search(self.text))
        return found

    def _judge(self) -> Verdict:
        has = self.has
        for verdict, conditions in self.grammar.cues:
            for wanted, features in conditions:
                if any(map(has, features)) is not wanted:
                    break
            else:
                return verdict
        return NOTHING


@lru_cache(maxsize=256)
def _remembered(sentence: str) -> Reading:
    return Reading(sentence)


def read(sentence: str) -> Reading:
    """Cached, as the book reads a sentence again just after it was mined."""
    return _remembered(sentence[:SENTENCE_CHARS])
