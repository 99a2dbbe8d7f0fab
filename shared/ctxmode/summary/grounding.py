"""Whether one line of a model's summary is borne out by its source.

A paraphrase shares few pairs of Chinese characters with what it restates, and many characters. So
Chinese is compared by characters here, and other languages by stemmed words.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ctxmode.languages import LANGUAGES, load
from ctxmode.summary.cues import HAN, read
from ctxmode.summary.items import Fields
from ctxmode.summary.known import Change, abbreviates, is_stale
from ctxmode.summary.sources import Line
from ctxmode.summary.tongues import tongue_of
from ctxmode.text.numbers import meant_numbers, written_numbers
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import terms

# Tuned on the first half of benchmarks/summary_checks.
_TELLING_WORDS = 3
_FOUNDED = 0.4
_SAME_CLAIM = 0.65
_CLAUSE = re.compile(
    r"[，；：、（）()]|[,;:] | (?:and|but|because|so) |(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])"
)
_NAME = re.compile(r"(?:(?<=[a-z,] )|(?<=[\u3400-\u9fff])|(?<=[\u3400-\u9fff] ))[A-Z][A-Za-z]{2,}")
_DAY = re.compile(r"(?:周|星期|礼拜)([一二三四五六日天])")


@cache
def _narration() -> tuple[frozenset[str], re.Pattern[str]]:
    data = [load(language, "summary") for language in LANGUAGES]
    listed = [word for each in data for word in f"{each['narration']} {each['small_talk']}".split()]
    unspaced = sorted((word for word in listed if not word.isascii()), key=len, reverse=True)
    return frozenset(terms(" ".join(filter(str.isascii, listed)))), re.compile("|".join(unspaced))


def content_of(text: str) -> set[str]:
    spaced, unspaced = _narration()
    words = {term for term in terms(HAN.sub(" ", text)) if term.isalpha()} - spaced
    return words if text.isascii() else words.union(*HAN.findall(unspaced.sub(" ", text)))


class _Claim(NamedTuple):
    content: set[str]
    numbers: set[str]
    negative: bool


def _claims(text: str) -> list[_Claim]:
    clauses = (clause for sentence in sentences(text) for clause in _CLAUSE.split(sentence))
    return [
        _Claim(
            content_of(clause) - set("不没未无别"), written_numbers(clause), _is_negative(clause)
        )
        for clause in clauses
    ]


def _is_negative(clause: str) -> bool:
    return "negative" in read(clause).cues


class Source:
    """One piece of what is being summarised."""

    def __init__(self, piece: Sequence[Line]) -> None:
        self.text = "\n".join(map(str, piece))
        self.tongue = tongue_of(" ".join(line.own or line.text for line in piece))
        self._all = content_of(self.text) | set(terms(self.text))
        self._users = content_of(" ".join(line.own for line in piece if line.voice == "user"))
        own = content_of(" ".join(f"{line.label} {line.own}" for line in piece))
        replies = content_of(" ".join(line.text for line in piece if line.voice == "assistant"))
        self._foreign = content_of(self.text) - own - replies
        self._claims = [claim for line in piece for claim in _claims(line.own)]
        self._sentences = [
            (content_of(sentence), meant_numbers(sentence))
            for line in piece
            for sentence in sentences(line.text)
            if any(map(str.isdigit, sentence))
        ]

    def grounded(self, fields: Fields, changes: Sequence[Change], start: int) -> Fields:
        """Less the lines that are made up, out of date, turned round, or somebody else's."""
        kept = {
            name: [
                text
                for text in texts
                if self._bears_out(name, text) and not is_stale(text, start - 1, changes)
            ]
            for name, texts in fields.items()
        }
        return {name: texts for name, texts in kept.items() if texts}

    def _bears_out(self, field: str, text: str) -> bool:
        used = content_of(text)
        foreign = used & self._foreign
        if len(foreign) > max(1, 0.4 * len(used)) or (foreign and "order" in read(text).cues):
            return False
        # Feelings are put in the model's own words, and another language is a problem to repair.
        if field == "feelings" or tongue_of(text) not in ("", self.tongue):
            return True
        if self.tongue in LANGUAGES and (self._names_another(text) or self._contradicts(text)):
            return False
        least = _FOUNDED if self.tongue in LANGUAGES else _FOUNDED / 2
        if len(used) >= _TELLING_WORDS and len(used & self._all) < least * len(used):
            return False
        mine, others = len(used & self._users), len(used & self._all - self._users)
        if field == "constraints":
            return mine > others and mine >= _FOUNDED * len(used)
        return field != "goals" or mine >= others / 2

    def _names_another(self, text: str) -> bool:
        names = {term for name in _NAME.findall(text) for term in content_of(name)} - self._all
        if not set(_DAY.findall(text)) <= set(_DAY.findall(self.text)):
            return True
        return not all(any(abbreviates(word, name) for word in self._all) for name in names)

    def _contradicts(self, text: str) -> bool:
        return any(self._is_turned(claim) or self._is_swapped(claim) for claim in _claims(text))

    def _is_turned(self, claim: _Claim) -> bool:
        """Whether all that says much the same says it with a "not", and this without, or back."""
        if len(claim.content) < 2:
            return False
        least = max(2, _SAME_CLAIM * len(claim.content))
        alike = [other for other in self._claims if len(claim.content & other.content) >= least]
        return bool(alike) and all(other.negative != claim.negative for other in alike)

    def _is_swapped(self, claim: _Claim) -> bool:
        """Whether a number is given to something that the source gives another number."""
        for number in claim.numbers:
            own, other = (
                max(
                    (
                        len(claim.content & words)
                        for words, held in self._sentences
                        if (number in held) is with_it
                    ),
                    default=0,
                )
                for with_it in (True, False)
            )
            stated = any(number in held for _, held in self._sentences)
            if (
                stated
                and len(claim.numbers) == 1
                and other >= own + (1 if min(claim.content, default="").isascii() else 2)
                and other >= 0.75 * len(claim.content)
            ):
                return True
        return False
