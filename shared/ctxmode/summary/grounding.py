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
from ctxmode.text.identifiers import identifiers
from ctxmode.text.numbers import written_numbers
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import terms

# Tuned on benchmarks/summary_checks.py.
_TELLING_WORDS = 3
_FOUNDED, _LOOSELY_FOUNDED = 0.4, 0.15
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
    amounts: set[str]
    negative: bool | None


def _claim(words: str) -> _Claim:
    amounts = (item.value for item in identifiers(words) if item.kind == "amount")
    cues = read(words).cues
    # A question says nothing either way, and "this instead of that" says both.
    negative = None if cues & {"declined", "question"} else "negative" in cues
    return _Claim(content_of(words), written_numbers(" ; ".join(amounts)), negative)


def _claims(text: str) -> list[_Claim]:
    return [_claim(clause) for sentence in sentences(text) for clause in _CLAUSE.split(sentence)]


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
        self._wishes = [c for line in piece if line.voice == "user" for c in _claims(line.own)]
        said = (sentence for line in piece for sentence in sentences(line.own))
        self._priced = [claim for sentence in said if (claim := _claim(sentence)).amounts]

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
        if self.tongue in LANGUAGES and (
            self._names_another(text) or self._contradicts(field, text)
        ):
            return False
        # A goal is put more abstractly than the rest, and other languages' words are not stemmed.
        # Numbers are checked exactly, so a line with several has a basis already.
        loose = (
            field in ("goals", "open")
            or self.tongue not in LANGUAGES
            or len(written_numbers(text)) > 1
        )
        least = _LOOSELY_FOUNDED if loose else _FOUNDED
        if len(used) >= _TELLING_WORDS and len(used & self._all) < least * len(used):
            return False
        mine, others = len(used & self._users), len(used & self._all - self._users)
        if field == "constraints":
            return mine > others and mine >= _FOUNDED * len(used)
        return field != "goals" or mine > 0 or others < 2 or len(used) > 2 * others

    def _names_another(self, text: str) -> bool:
        names = {term for name in _NAME.findall(text) for term in content_of(name)} - self._all
        if not set(_DAY.findall(text)) <= set(_DAY.findall(self.text)):
            return True
        return not all(any(abbreviates(word, name) for word in self._all) for name in names)

    def _contradicts(self, field: str, text: str) -> bool:
        # "Write the chapter", as an open item, agrees with "the chapter is not written".
        turnable = field != "open" and read(text).cues.isdisjoint(("open", "declined"))
        wished = field in ("goals", "decisions", "constraints")
        return any(
            (turnable and self._is_turned(claim, wished)) or self._is_swapped(claim)
            for claim in _claims(text)
        )

    def _is_turned(self, claim: _Claim, wished: bool) -> bool:
        """Whether all that says much the same says it with a "not" and this without, or back.

        What the user wants is for the user's own words to settle.
        """
        denied = (other.content for other in self._claims if other.negative is not False)
        if claim.negative is None:
            return False
        if claim.negative and (len(claim.content) < 2 or any(claim.content & c for c in denied)):
            return False
        for claims, fewest in ((self._wishes if wished else [], 1), (self._claims, 2)):
            least = max(fewest, _SAME_CLAIM * len(claim.content))
            shared = (
                (other, len(claim.content & other.content))
                for other in claims
                if other.negative is not None
            )
            if alike := [other for other, n in shared if n >= max(least, len(other.content) / 2)]:
                # What the user turned down last is turned down, whatever they said before.
                last = alike[-1:] if fewest == 1 else alike
                return all(other.negative != claim.negative for other in last)
        return False

    def _is_swapped(self, claim: _Claim) -> bool:
        """Whether an amount is given to something that the source gives another amount."""
        own, other = [0], [0]
        for source in self._priced if len(claim.amounts) == 1 else ():
            shared = len(claim.content & source.content)
            (own if claim.amounts <= source.amounts else other).append(shared)
        return len(own) > 1 and max(other) > max(own) and max(other) >= len(claim.content) / 2
