"""Tells a speaker's own words from text that they quoted or pasted."""

import re
from collections.abc import Sequence
from functools import cache

from ctxmode.languages import LANGUAGES, load

_BLOCK = re.compile(
    r"""
      (?P<fence>```|~~~|\"\"\")(?s:.*?)(?:(?P=fence)|\Z)
    | ^[ ]{0,3}>.*
    | <(?P<tag>[a-z_]{3,20})(?:[ ][^<>\n]{0,200})?>(?=\s*\n)(?s:.*?)(?:</(?P=tag)>|\Z)
    | <(?P<inline>document|doc|context|text|email|quote|article)>(?s:.*?)(?:</(?P=inline)>|\Z)
    """,
    re.VERBOSE | re.MULTILINE,
)
_QUOTE = re.compile(
    r"""
      (?<!\d)"[^"]{1,4000}+" | “[^“”]{1,4000}+” | 「[^「」]{1,4000}+」 | 『[^『』]{1,4000}+』
    | «[^«»]{1,4000}+» | 《[^《》]{1,200}+》 | `[^`\n]{1,400}+`
    | (?<![a-zA-Z\d])['‘](?:[^'‘’\n]|(?<=[a-z])['’](?=[a-z])){1,600}+['’](?![a-zA-Z\d])
    """,
    re.VERBOSE,
)
_MARK = re.compile(r"""["“「『«《`'‘]""")
_RULER = re.compile(r"^(?:-{3,80}|={3,80}|\*{3,80})[ \r]{0,9}$", re.MULTILINE)
_OPEN_QUOTE = re.compile(r"""(?<!\d)"|[“「『«`]|(?<![a-zA-Z\d])['‘](?!\d)""")
_STOP = re.compile(r"[.!?](?:\s|$)|[。！？\n}]")
_LEAD_CHARS = 1000
_OPENERS = ("```", "~~~", ">", "<", '"', "“", "「", "『", "«", "'", "‘")


@cache
def _intro() -> re.Pattern[str]:
    forms = [form for name in LANGUAGES for form in load(name, "facts")["pasted"]["intro"]]
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


def own_words(text: str) -> str:
    """The text with pasted blocks blanked and quotations turned to underscores.

    Every character keeps its place, so a span of the result is a span of the text.
    """
    own = text
    if "\n" in text or ">" in text or "``" in text or '"""' in text:
        own = _BLOCK.sub(lambda match: "\n" * len(match[0]), own)
    if _MARK.search(own):
        own = _QUOTE.sub(_hide_quotation, own)
    if "\n" in own or ":" in own or "：" in own:
        own = _without_introduced(text, own)
    return own


@cache
def _relaying() -> re.Pattern[str]:
    forms = [load(name, "facts")["pasted"]["relayed"] for name in LANGUAGES]
    return re.compile("|".join(forms), re.IGNORECASE)


def relayed(text: str, places: Sequence[int]) -> set[int]:
    """Those places in a reply that are inside a block or a quotation, or follow "the page says"."""
    own = _BLOCK.sub(lambda match: "\n" * len(match[0]), text) if places else text
    return {
        at for at in places if own[at] != text[at] or _quotes(own[max(0, at - _LEAD_CHARS) : at])
    }


def _quotes(before: str) -> bool:
    """Whether what comes next is quoted, judging only by what leads up to it."""
    line = before.rpartition("\n")[2]
    if _OPEN_QUOTE.search(_QUOTE.sub("_", line)):
        return True
    lead = before.rstrip(" \r\n*")
    if not line.strip(" *") and not lead.endswith((":", "：")):
        return False
    return bool(_relaying().search(_STOP.split(lead)[-1]))


def _hide_quotation(match: re.Match[str]) -> str:
    # A full stop inside the closing mark still ends the sentence.
    quotation = match[0]
    stop = quotation[-2] if quotation[-2] in ".!?。！？" else "_"
    return "_" * (len(quotation) - 1) + stop


def _without_introduced(text: str, own: str) -> str:
    """Blank what follows "here is the email:", to a closing ruler or the end of the message."""
    parts, kept, at = [], 0, 0
    while intro := _intro().search(own, at):
        at = intro.end()
        body = text[at : at + 200].lstrip()
        if body.startswith(_OPENERS) and own[at : at + 200].lstrip()[:1] != body[:1]:
            continue
        ruler = _RULER.search(own, at + len(text[at : at + 200]) - len(body) + 1)
        end = ruler.end() if ruler else len(own)
        parts += [own[kept:at], "\n" * (end - at)]
        kept = at = end
    return "".join(parts) + own[kept:]
