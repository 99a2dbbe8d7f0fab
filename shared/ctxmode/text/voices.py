"""Finds the parts of a message that its speaker only passes on."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from ctxmode.languages import LANGUAGES, load, possible_in
from ctxmode.text.caseless import finder

Voice = Literal["own", "fiction", "quoted", "pasted", "host", "reasoning", "unread"]
"""`host` is a note that the application put in the message. `unread` is a long one's middle."""


class Span(NamedTuple):
    start: int
    end: int
    voice: Voice


_BLOCK = re.compile(
    r"""
      (?P<fence>```|~~~|\"\"\")(?P<fenced>(?s:.*?))(?:(?P=fence)|\Z)
    | ^[ ]{0,3}>.*
    | ^(?:diff[ ]--git[ ]|---[ ]\S.*\n\+\+\+[ ]|@@[ ]-\d).*
      (?:\n(?:[-+ @\\].*|(?:diff|index|new[ ]file|deleted[ ]file)[ ].*|\r?(?=\n[-+ @])))*+
    | ^Traceback[ ]\(most.*(?:\n[ ].*)*+(?:\n\w.*)?
    | ^\[?(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d|(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)[\]: ]).*
    | <(?P<tag>[A-Za-z][\w-]{2,30})(?:[ ][^<>\n]{0,200})?>(?=[ \r]*\n)(?s:.*?)(?:</(?P=tag)>|\Z)
    | <(?P<inline>document|doc|context|text|email|quote|article)>(?s:.*?)(?:</(?P=inline)>|\Z)
    | <(?P<closed>[A-Za-z][\w-]{2,30})(?:[ ][^<>\n]{0,200})?>[^<]{0,4000}+</(?P=closed)>
    | ^\[(?P<note>(?i:system|note[ ]to|context|reminder|automated|系统))[^\]\n]{0,600}\](?::.*)?
    """,
    re.VERBOSE | re.MULTILINE,
)
_BLOCK_MARK = re.compile(r'[\n>\[]|```|"""|~~~')
_QUOTE = re.compile(
    r"""
      (?<!\d)"[^"]{1,4000}+" | “[^“”]{1,4000}+” | 「[^「」]{1,4000}+」 | 『[^『』]{1,4000}+』
    | «[^«»]{1,4000}+» | 《[^《》]{1,200}+》 | `[^`\n]{1,400}+`
    | (?<![a-zA-Z\d])['‘](?:[^'‘’\n]|(?<=[a-z])['’](?=[a-z])){1,600}+['’](?![a-zA-Z\d])
    """,
    re.VERBOSE,
)
_QUOTE_MARK = re.compile(r"""["“「『«《`'‘]""")
_RULER = re.compile(r"^(?:-{3,80}|={3,80}|\*{3,80})[ \r]{0,9}$", re.MULTILINE)
_OPEN_QUOTE = re.compile(r"""(?<!\d)"|[“「『«`]|(?<![a-zA-Z\d])['‘](?!\d)""")
_STOP = re.compile(r"[.!?](?:\s|$)|[。！？\n}]")
_HOST_TAG = re.compile(r"system|reminder|environment|instruction|note|meta", re.IGNORECASE)
_LEAD_CHARS = 1000
_OPENERS = ("```", "~~~", ">", "<", '"', "“", "「", "『", "«", "'", "‘")


@cache
def phrase(name: str, shape: str = "{}", languages: tuple[str, ...] = LANGUAGES) -> re.Pattern[str]:
    """The pattern of that name in `voice.toml`, in any language."""
    entries = (load(language, "voice")[name] for language in languages)
    forms = [form for entry in entries for form in ([entry] if isinstance(entry, str) else entry)]
    return re.compile(shape.format(f"(?:{'|'.join(forms)})"), re.IGNORECASE | re.MULTILINE)


def has_phrase(name: str, text: str) -> bool:
    return _finder(name, possible_in(text))(text)


@cache
def _finder(name: str, languages: tuple[str, ...]) -> Callable[[str], bool]:
    return finder(phrase(name, "{}", languages))


def masked(text: str, spans: Sequence[Span]) -> str:
    """The text with quotations as underscores and other spans blank. No character moves."""
    parts, at = [], 0
    for start, end, voice in sorted(spans):
        start = max(start, at)
        if end <= start:
            continue
        if voice == "quoted":
            # A full stop inside the closing mark still ends the sentence, unless that runs on.
            stop = text[end - 2] if text[end - 2] in ".!?。！？" else "_"
            stop = "_" if text[end : end + 2].lstrip(" ")[:1].islower() else stop
            cover = stop.rjust(end - start, "_")
        else:
            cover = "\n".ljust(end - start - 1).ljust(end - start, "\n")
        parts += [text[at:start], cover]
        at = end
    return "".join(parts) + text[at:]


def passed_on(text: str, by_user: bool) -> list[Span]:
    """The spans that are not the speaker's own words. They may overlap."""
    spans = list(_blocks(text, by_user))
    labelled = by_user and (":" in text or "：" in text or "\n" in text)
    if labelled:
        spans += _template(text)
    if _QUOTE_MARK.search(own := masked(text, spans)):
        spans += [Span(*match.span(), "quoted") for match in _QUOTE.finditer(own)]
    if labelled:
        spans += _introduced(text, masked(text, spans))
    return sorted(spans)


def _blocks(text: str, by_user: bool) -> Iterator[Span]:
    for match in _BLOCK.finditer(text) if _BLOCK_MARK.search(text) else ():
        start, end = match.span()
        if by_user and match["fence"] and _adopts(text[max(0, start - 200) : start]):
            yield Span(start, match.start("fenced"), "pasted")
            yield Span(match.end("fenced"), end, "pasted")
        else:
            hosted = match["note"] or _HOST_TAG.search(match["tag"] or match["closed"] or "")
            yield Span(start, end, "host" if hosted else "pasted")


def _adopts(lead: str) -> bool:
    return bool(phrase("adopted").search(lead)) and not phrase("handled").search(lead)


def _template(text: str) -> Iterator[Span]:
    """All but the question of a "Context: ... Question: ..." template."""
    material = phrase("material", r"(?:^[#* ]*|(?<=[.。] )|(?<=。)){}").search(text)
    labels = list(phrase("asked", r"(?:^[#* ]*|(?<=[\s。])){}").finditer(text)) if material else []
    if not material or not labels:
        return
    asked = labels[-1] if labels[-1].start() > material.start() else labels[0]
    yield Span(0, asked.end(), "pasted")
    closing = (
        phrase(name, r"^[#* ]*{}").search(text, asked.end()) for name in ("material", "answer")
    )
    if starts := [label.start() for label in closing if label]:
        yield Span(min(starts), len(text), "pasted")


def _introduced(text: str, own: str) -> Iterator[Span]:
    """What follows "here is the email:", to a closing ruler or the end of the message."""
    at = 0
    while intro := phrase("intro").search(own, at):
        at = intro.end()
        body = text[at : at + 200].lstrip()
        if body.startswith(_OPENERS) and own[at : at + 200].lstrip()[:1] != body[:1]:
            continue
        ruler = _RULER.search(own, at + len(text[at : at + 200]) - len(body) + 1)
        end = ruler.end() if ruler else len(own)
        yield Span(at, end, "pasted")
        at = end


def relayed(text: str, places: Sequence[int]) -> set[int]:
    """Those places in a reply that are inside a block or a quotation, or follow "the page says"."""
    own = masked(text, list(_blocks(text, by_user=False))) if places else text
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
    return bool(phrase("relayed").search(_STOP.split(lead)[-1]))
