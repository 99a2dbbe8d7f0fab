"""Finding a text in another, whatever their case, spacing and punctuation."""

import re
import unicodedata

from ctxmode.assembly.rendering import one_line

# A word of an alphabet, or else one letter or emoji: Chinese has no spaces to go by.
_WORD = re.compile(
    r"[a-z0-9\u00df-\u00f6\u00f8-\u052f]+|[^\W_]|[\u2600-\u27bf\U0001f000-\U0001faff]"
)
_QUOTED = 110
_LEAD = 30


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class Phrase:
    """With `unfinished`, the last word may go on: "peanut" is then in "peanuts"."""

    def __init__(self, text: str, *, unfinished: bool = False) -> None:
        self.text = text
        self.words: list[str] = _WORD.findall(_plain(text))
        self._longest = max(self.words, key=len, default="")
        open_ended = unfinished and self.words and self.words[-1][-1].isalpha()
        self._spelt = f" {' '.join(self.words)}{'' if open_ended else ' '}"

    def is_in(self, text: str) -> bool:
        plain = _plain(text)
        if not self.words or self._longest not in plain:
            return False
        return self._spelt in f" {' '.join(_WORD.findall(plain))} "

    def quote(self, text: str) -> str:
        """The part of a text around the phrase, on one line and in quote marks."""
        opening = r"[\W_]{0,8}".join(re.escape(word[:40]) for word in self.words[:6])
        found = re.search(opening, text, re.IGNORECASE) if len(text) > _QUOTED else None
        if not found or found.end() < _QUOTED - _LEAD:
            return f'"{one_line(text, _QUOTED)}"'
        return f'"…{one_line(text[max(0, found.start() - _LEAD) :], _QUOTED)}"'
