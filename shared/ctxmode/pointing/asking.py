"""Which of a conversation's works and images a question means."""

from heapq import nlargest
from typing import NamedTuple

from ctxmode.pointing.phrases import finds, genres_in, matches, named_terms, number_of
from ctxmode.pointing.works import Catalogue, Version, Work

_MOST = 3
_SEARCHED = 4


class Wanted(NamedTuple):
    version: Version
    number: int
    total: int
    """What the user pasted at the start is not counted, and has the number 0."""
    named: bool
    """The question names this work, and not only a part that it may have."""


def points_back(question: str) -> bool:
    """A quick test, which spares most questions the rest."""
    return any(finds(name, question) for name in ("mention", "part", "titled_part", "picture"))


def works_wanted(question: str, catalogue: Catalogue) -> list[list[Wanted]]:
    """For each work that may be meant, likeliest first, the versions that are asked for."""
    genres, words = genres_in(question), named_terms(question)
    mentioned = finds("mention", question)
    numbers = [int(number_of(m[m.lastindex or 0])) for m in matches("version", question)]
    vague = mentioned and finds("any_work", question)

    def fit(work: Work) -> tuple[bool, int, bool, int]:
        long_enough = len(work.versions) >= max(numbers, default=0)
        alike = bool(genres & work.genres)
        return (
            alike,
            len(words & work.topic),
            long_enough,
            len(words & work.content),
        )

    wanted = []
    for work in nlargest(_SEARCHED, reversed(catalogue.works), key=fit):
        alike, shared, _, _ = fit(work)
        named = mentioned and (alike or (vague and (bool(shared) or not genres)))
        wanted.append(_versions(work, question, numbers, named))
    return wanted


def _versions(work: Work, question: str, numbers: list[int], named: bool) -> list[Wanted]:
    first = 0 if work.versions[0].by_user else 1
    count = first + len(work.versions) - 1
    numbers = [max(number, first) for number in numbers if number <= count]
    if not numbers and finds("previous", question):
        numbers = [max(count - 1, first)]
    elif not numbers:
        numbers = [first if finds("original", question) else count]
    chosen = list(dict.fromkeys(numbers))[:_MOST]
    return [Wanted(work.versions[number - first], number, count, named) for number in chosen]


def pictures_wanted(question: str, catalogue: Catalogue) -> list[int]:
    """The positions of the messages whose images are meant."""
    pictures, pointer = list(catalogue.pictures), next(matches("picture", question), None)
    if not pictures or not pointer:
        return []
    which = next(matches("which", pointer[0]), None)
    if which and 0 < (number := int(number_of(which[1]))) <= len(pictures):
        return [pictures[number - 1].position]
    if pointer["several"]:
        return [picture.position for picture in pictures[-_MOST:]]
    words = named_terms(question)
    return [max(reversed(pictures), key=lambda picture: len(words & picture.topic)).position]
