"""The texts and code that a conversation has worked on, each with its successive versions."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxmode.blocks import media_type
from ctxmode.messages import calls_of, media_of
from ctxmode.pointing.phrases import finds, genres_in, named_terms
from ctxmode.records import Entry
from ctxmode.text.ends import ends
from ctxmode.text.reasoning import without_reasoning
from ctxmode.text.terms import terms
from ctxmode.text.utterance import utterance_of

_MOST_WORKS, _MOST_PICTURES = 100, 50
_REQUEST_CHARS, _COMPARED_CHARS = 400, 3000
_PASTE_CHARS, _LONG_CHARS = 120, 700
_SET_OFF = re.compile(r'[\n:："“]')
_FEWEST_TERMS = 6
_SAME_TEXT, _REVISED, _REWRITTEN = 0.6, 0.35, 0.1
"""The share of terms that a reply has in common with the draft that it follows: when nothing says
that it is a revision, when the request does, and when the request also comes straight after it."""


class Version(NamedTuple):
    position: int
    by_user: bool
    day: str


@dataclass(eq=False)
class Work:
    genres: set[str]
    topic: set[str]
    """The terms of the request that began it."""
    versions: list[Version] = field(default_factory=list)
    content: set[str] = field(default_factory=set)
    """The terms of its latest version."""


class Picture(NamedTuple):
    position: int
    topic: set[str]


class Catalogue:
    """Fed a task's messages in order. It holds their positions, and none of their text."""

    def __init__(self) -> None:
        self.end = 0
        self.works: deque[Work] = deque(maxlen=_MOST_WORKS)
        """The one that was worked on last comes last."""
        self.pictures: deque[Picture] = deque(maxlen=_MOST_PICTURES)
        self._request = ""
        self._in_hand: Work | None = None
        self._described = True

    def add(self, entry: Entry) -> None:
        self.end = entry.position + 1
        if entry.role == "user":
            self._add_request(entry)
        elif entry.role == "assistant" and not calls_of(entry.message):
            reply = without_reasoning(entry.text)
            if not self._described:
                self.pictures[-1].topic.update(named_terms(reply[:_REQUEST_CHARS]))
                self._described = True
            self._add_reply(entry, reply)

    def _add_request(self, entry: Entry) -> None:
        text = self._request = entry.text
        if any(media_type(block) == "image" for block in media_of(entry.message)):
            self.pictures.append(Picture(entry.position, named_terms(text[:_REQUEST_CHARS])))
            self._described = False
        if len(text) < (_PASTE_CHARS if _SET_OFF.search(text) else _LONG_CHARS):
            return
        own = utterance_of(entry).spoken
        self._request = ends(own.strip(), _REQUEST_CHARS)
        if len(text) - len(own) >= _PASTE_CHARS // 2 or len(text) >= _LONG_CHARS:
            content = _content(text)
            work = self._likest(content, _SAME_TEXT)
            named = f"{self._request[:200]}\n{text[:200]}"
            genres = genres_in(named) | ({"code"} if "```" in text else {"document"})
            self._note(work or Work(genres, named_terms(named)), entry, content)

    def _add_reply(self, entry: Entry, reply: str) -> None:
        request, in_hand, self._in_hand = self._request, self._in_hand, None
        creates, code = finds("create", request), "```" in reply
        revises = bool(self.works) and not creates and finds("revise", request)
        if not (creates or revises or code or in_hand) or (finds("enquire", request) and not code):
            self._in_hand = in_hand
            return
        content = _content(reply)
        if (len(content) < _FEWEST_TERMS and not code) or (
            reply.rstrip().endswith(("?", "？")) and len(reply) < 200
        ):
            # A question about what is wanted leaves the request standing.
            self._in_hand = in_hand or (self._begun(request, code) if creates else None)
            return
        work = (
            None
            if creates
            else self._likest(content, _REVISED if revises or in_hand else _SAME_TEXT)
        )
        if in_hand and not work and not creates:
            follows = (revises or code) and _likeness(content, in_hand.content) >= _REWRITTEN
            work = in_hand if follows or not in_hand.versions else None
        if work or creates or code:
            self._note(work or self._begun(request, code), entry, content)

    def _begun(self, request: str, code: bool) -> Work:
        genres = genres_in(request)
        return Work(genres | {"code"} if code else genres, named_terms(request))

    def _likest(self, content: set[str], least: float) -> Work | None:
        work = max(reversed(self.works), key=lambda w: _likeness(content, w.content), default=None)
        return work if work and _likeness(content, work.content) >= least else None

    def _note(self, work: Work, entry: Entry, content: set[str]) -> None:
        # A summary of a pasted document has its words, and is no version of it.
        if work.versions and work.versions[-1].by_user and 3 * len(content) < len(work.content):
            return
        if work in self.works:
            self.works.remove(work)
        self.works.append(work)
        work.versions.append(Version(entry.position, entry.role == "user", entry.time[:10]))
        work.content, self._in_hand = content, work


def _content(text: str) -> set[str]:
    """Of its code alone if it has any, since what is said about the code changes every time."""
    return set(terms((" ".join(text.split("```")[1::2]) or text)[:_COMPARED_CHARS]))


def _likeness(one: set[str], other: set[str]) -> float:
    """Between the shares of the shorter and of the longer, since a revision may halve a text."""
    return len(one & other) / ((len(one) * len(other)) ** 0.5 or 1)
