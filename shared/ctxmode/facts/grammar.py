"""Reads a sentence against a language's `rules.toml`.

That file has four layers. `words` are lists, used in any pattern as `{name}`. `rewrites` bring a
sentence to a plain form. `features` are patterns over that form, such as "is a prohibition".
`cues` combine features into a verdict. Features are compiled and tested only when a cue needs them.
What no cue catches is weighed by the language's `signals.toml`.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from ctxmode.facts.signals import Signals
from ctxmode.languages import detect, load

SENTENCE_CHARS = 600
"""Only this much of a sentence is read, which bounds the work of every pattern."""

_NAME = re.compile(r"\{([a-z_]+)\}")
_TOKEN = re.compile(
    r"[^\W_]+(?:'[a-z]+)?|_+|[?$;:(—–]|,(?!\d{3})| -+ "
    r"|[.!](?= )(?<!\b[dm]r\.)(?<!\bms\.)(?<!\bmrs\.)(?<!\bprof\.)(?<!\b[a-z]\.)"
)
_BREAKS = {*",;:(—–.!", " - ", " -- "}
_CHINESE_BREAK = re.compile(r"[,;:(—–!。]+")
_CHINESE_NOISE = re.compile(r"[^\w?,;:(—–!。]+|(?<=_)_+")


class Verdict(NamedTuple):
    kind: Literal["rule", "preference", "lift", "none"]
    strength: int
    """From 9, an explicit standing instruction, down to 1, a passing liking."""


NOTHING = Verdict("none", 0)
CHANGE = Verdict("lift", 1)
"""A change of habit. It puts earlier statements in doubt, and retires none."""
FIRM = 4
"""From this strength up, a preference is more than a passing remark."""
EXPLICIT = 8
"""From this strength up, a sentence is a rule by its construction alone."""


class Grammar:
    def __init__(self, language: str) -> None:
        self.language = language
        self.data = load(language, "rules")
        self.cues = [
            (Verdict(kind, strength), classes.split(), [_condition(part) for part in needs.split()])
            for kind, strength, classes, needs in self.data["cues"]
        ]
        self.scale = load(language, "signals")
        self.signals = Signals(self.scale["classes"], spaced=language == "en")
        # Those in favour come first, so that most sentences need no test of those against.
        self.feature_weights = sorted(self.scale["features"].items(), key=lambda item: -item[1])
        self._rewrites = [(re.compile(self._expand(a)), b) for a, b in self.data["rewrites"]]
        self._patterns = self.data["features"] | load(language, "rule-reach")["features"]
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
            pattern = self._features[name] = self.compile(*self._patterns[name])
        return pattern

    def normal(self, sentence: str) -> str:
        """The sentence in lower case, with its clauses marked and its contractions spelled out."""
        text = unicodedata.normalize("NFKC", sentence).lower().replace("’", "'")
        if self.language != "en":
            return f"¶{_CHINESE_BREAK.sub('¶', _CHINESE_NOISE.sub('', text)).strip('¶')}¶"
        odd = self.data["spellings"]
        words = [
            w if w.isalnum() and w not in odd else self._spell(w) for w in _TOKEN.findall(text)
        ]
        return f" ¶ {' '.join(words)} ¶ "

    def words(self, text: str) -> Sequence[str]:
        return text.split() if self.language == "en" else text

    def rewritten(self, text: str) -> str:
        for pattern, replacement in self._rewrites:
            text = pattern.sub(replacement, text)
        return text

    def _spell(self, token: str) -> str:
        if spelled := self.data["spellings"].get(token):
            return str(spelled)
        for ending, word in self.data["endings"].items():
            if token.endswith(ending):
                return f"{token.removesuffix(ending)} {word}"
        return "¶" if token in _BREAKS else "_" if token[0] == "_" else token


def _condition(text: str) -> tuple[bool, list[str]]:
    return text[0] != "!", text.lstrip("!").split("|")


@cache
def grammar_of(language: str) -> Grammar:
    return Grammar(language)


class Parse:
    """One sentence, and the features found in it so far."""

    __slots__ = ("_found", "_length", "_normal", "_text", "_verdict", "grammar", "signals")

    def __init__(self, sentence: str) -> None:
        grammar = self.grammar = grammar_of(detect(sentence))
        self._normal, self._text = grammar.normal(sentence), ""
        self._found: dict[str, bool] = {}
        words = grammar.words(self._normal)
        self._length = len(words) - words.count("¶")
        self.signals = grammar.signals.among(words)
        self._verdict: Verdict | None = None

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            verdict = self._judge()
            faint = verdict.kind != "lift" and verdict.strength < FIRM
            self._verdict = CHANGE if faint and self.changes_habit else verdict
        return self._verdict

    @property
    def changes_habit(self) -> bool:
        return self.has("habit") and self.has("resumes") and not self.has("question")

    @property
    def is_rule(self) -> bool:
        return self.verdict.kind == "rule"

    @property
    def text(self) -> str:
        """The form that features are written for."""
        self._text = self._text or self.grammar.rewritten(self._normal)
        return self._text

    def has(self, feature: str) -> bool:
        """Whether the sentence has a feature, or a word of a class of signals."""
        found = self._found.get(feature)
        if found is None:
            if feature in self.grammar.signals.weights:
                return feature in self.signals
            found = self._found[feature] = bool(self.grammar.feature(feature).search(self.text))
        return found

    def opens_or_has(self, feature: str) -> bool:
        """As `has`, but with the opening words that rewriting drops, such as "actually"."""
        return bool(self.grammar.feature(feature).search(self._normal))

    def _judge(self) -> Verdict:
        grammar = self.grammar
        if (
            not self.signals & grammar.signals.telling
            and self._word_weight() < grammar.scale["hint"]
        ):
            return NOTHING
        if "REPORTED" in self.text:
            self.signals = grammar.signals.among(grammar.words(self.text))
        cued = self._cued()
        if cued and (cued.kind in ("lift", "none") or cued.strength >= EXPLICIT):
            return cued
        weighed = self._weighed()
        if cued and cued.kind == "rule":
            return cued if weighed else Verdict("preference", 2)
        strength = max(weighed, cued.strength if cued else 0)
        return Verdict("preference", strength) if strength else NOTHING

    def _cued(self) -> Verdict | None:
        has, signals = self.has, self.signals
        for verdict, classes, conditions in self.grammar.cues:
            if classes and signals.isdisjoint(classes):
                continue
            for wanted, features in conditions:
                if any(map(has, features)) is not wanted:
                    break
            else:
                return verdict
        return None

    def _word_weight(self) -> int:
        steps = self.grammar.scale["length"]["steps"]
        total: int = next((weight for most, weight in steps if self._length <= most), steps[-1][1])
        return total + sum(map(self.grammar.signals.weights.__getitem__, self.signals))

    def _weighed(self) -> int:
        """The strength of preference that the sentence's weight earns, from 0 to 5."""
        scale, total = self.grammar.scale, self._word_weight()
        if total < scale["hint"]:
            return 0
        for name, weight in self.grammar.feature_weights:
            if weight < 0 and total < scale["floors"][0]:
                break
            total += weight * self.has(name)
        return bisect_right(scale["floors"], total)


@lru_cache(maxsize=256)
def _remembered(sentence: str) -> Parse:
    return Parse(sentence)


def read(sentence: str) -> Parse:
    """Cached, as the book reads a sentence again just after it was mined."""
    return _remembered(sentence[:SENTENCE_CHARS])
