"""Tests a sentence for the closed-class features in its language's `rules.toml`."""

import re
from functools import cache, cached_property, lru_cache

from ctxmode.facts.lexicon import lexicon, spelt_out
from ctxmode.languages import detect, load

SENTENCE_CHARS = 600
"""Only this much of a sentence is read, which bounds the work of every pattern."""

_NAME = re.compile(r"\{([a-z_]+)\}")
_TOKEN = re.compile(
    r"[^\W_]+(?:'[a-z]+)?|_+|[?$;:(—–]|,(?!\d{3})| -+ "
    r"|[.!](?= )(?<!\b[dm]r\.)(?<!\bms\.)(?<!\bmrs\.)(?<!\bprof\.)(?<!\b[a-z]\.)"
)
_BREAKS = dict.fromkeys([*",;:(—–.!", " - ", " -- "], "¶")
_CHINESE_BREAK = re.compile(r"[,;:(—–!。]+|(?<=[\u4e00-\u9fff]) +(?=[\u4e00-\u9fff])")
_CHINESE_NOISE = re.compile(r"[^\w?¶]+|(?<=_)_+")


class Grammar:
    def __init__(self, language: str) -> None:
        self.language = language
        self._data = load(language, "rules")
        self._rewrites = [(re.compile(self._expand(a)), b) for a, b in self._data["rewrites"]]
        self._features: dict[str, re.Pattern[str]] = {}

    def _expand(self, pattern: str) -> str:
        words = self._data["words"]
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
            pattern = self._features[name] = self.compile(*self._data["features"][name])
        return pattern

    def normal(self, sentence: str) -> str:
        """The sentence in lower case, with its clauses marked and its contractions spelled out."""
        text = lexicon().plain(sentence).lower()
        if self.language == "en":
            marked = ("_" if t[0] == "_" else _BREAKS.get(t, t) for t in _TOKEN.findall(text))
            text = f" ¶ {' '.join(word for token in marked for word in spelt_out(token))} ¶ "
        else:
            text = f"¶{_CHINESE_NOISE.sub('', _CHINESE_BREAK.sub('¶', text)).strip('¶')}¶"
        for pattern, replacement in self._rewrites:
            text = pattern.sub(replacement, text)
        return text


@cache
def grammar_of(language: str) -> Grammar:
    return Grammar(language)


class Parse:
    """One sentence, in the form that features are written for."""

    def __init__(self, sentence: str) -> None:
        self.grammar = grammar_of(detect(sentence))
        self._sentence = sentence
        self._found: dict[str, bool] = {}

    @cached_property
    def text(self) -> str:
        return self.grammar.normal(self._sentence)

    def has(self, *features: str) -> bool:
        """Whether the sentence has any of these features."""
        for name in features:
            if (found := self._found.get(name)) is None:
                found = self._found[name] = bool(self.grammar.feature(name).search(self.text))
            if found:
                return True
        return False


@lru_cache(maxsize=256)
def _remembered(sentence: str) -> Parse:
    return Parse(sentence)


def read(sentence: str) -> Parse:
    return _remembered(sentence[:SENTENCE_CHARS])
