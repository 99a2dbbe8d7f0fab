"""The text of what was ranked or found."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby

from ctxmode.recall.cues import has_cue
from ctxmode.recall.cutting import HEADING
from ctxmode.recall.keywords import counted_codes
from ctxmode.recall.matching import Sought
from ctxmode.recall.passages import searchable
from ctxmode.recall.picking import Candidate
from ctxmode.recall.question import Question
from ctxmode.recall.ranking import Ranking
from ctxmode.recall.related import entry_of
from ctxmode.records import Entry, Hit
from ctxmode.text.sentences import sentence_spans
from ctxmode.text.terms import terms

_SHARED = 0.3
_TELLING = 0.6

Entries = Mapping[tuple[str, int], Entry]


class VeiledHit(Hit):
    """Part of its text is covered, so that it is no longer the log's own."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    hit: Hit
    heading: Hit | None = None
    """The heading that it stands under, which is shown only with it."""
    sentence: Hit | None = None
    """Its one sentence that matters, for a question that needs something from many places."""
    matched: bool = True
    """It was found for itself, and not for a message near it."""


def hits(ranking: Ranking, entries: Entries) -> list[Hit]:
    """A candidate whose entry is missing is skipped."""
    return [hit for _, hit, _ in _read(ranking.candidates, entries)]


def excerpts(ranking: Ranking, entries: Entries) -> list[Excerpt]:
    found = []
    question = ranking.question
    sought = (
        Sought.of(question.weights, question.related) if question and question.gathers else None
    )
    for candidate, hit, text in _read(ranking.candidates, entries):
        heading = None
        if candidate.under and (match := HEADING.match(text, candidate.start - candidate.under)):
            heading = replace(
                hit, text=match[0], offset=match.start(), starts=not match.start(), ends=False
            )
        sentence = _best_sentence(hit, sought) if sought and candidate.essential else None
        found.append(Excerpt(hit, heading, sentence, candidate.matched))
    return found


def _read(
    candidates: Iterable[Candidate], entries: Entries
) -> Iterable[tuple[Candidate, Hit, str]]:
    texts: dict[tuple[str, int], str] = {}
    for candidate in candidates:
        session, position, start, end, score, stale, *_ = candidate
        if (entry := entries.get((session, position))) is None:
            continue
        if (text := texts.get((session, position))) is None:
            text = texts[session, position] = searchable(entry.message).rstrip()
        starts = start < 100 and not text[:start].strip()
        who = (entry.role, entry.time, entry.message.get("name"))
        hit = Hit(
            text[start:end], score, session, position, *who, start, stale, starts, end >= len(text)
        )
        yield candidate, hit, text


def _part_of(hit: Hit, start: int, end: int) -> Hit:
    """A stretch of a hit's own text."""
    starts, ends = hit.starts and not start, hit.ends and end == len(hit.text)
    return replace(
        hit, text=hit.text[start:end], offset=hit.offset + start, starts=starts, ends=ends
    )


def _best_sentence(hit: Hit, sought: Sought) -> Hit:
    worth = (sought.weights[sought.keywords] * sought.shares).tolist()
    words = list(zip(sought.codes.tolist(), sought.keywords.tolist(), worth, strict=True))

    def value(span: tuple[int, int]) -> float:
        sentence = hit.text[span[0] : span[1]]
        held, best = counted_codes(sentence), dict[int, float]()
        for code, keyword, share in words:
            if code in held:
                best[keyword] = max(best.get(keyword, 0), share)
        # What happened is told; a question on the same subject only asks for help with it.
        return sum(best.values()) * (0.5 if has_cue("asks", sentence.lower()) else 1)

    return _part_of(hit, *max(sentence_spans(hit.text), key=value, default=(0, len(hit.text))))


def sentences_kept(hit: Hit, keep: Callable[[str], bool]) -> list[Hit]:
    """The stretches of a hit that are left when some of its sentences are taken out."""
    runs = groupby(sentence_spans(hit.text), lambda span: keep(hit.text[span[0] : span[1]]))
    spans = [(kept, list(run)) for kept, run in runs]
    if all(kept for kept, _ in spans):
        return [hit]
    return [_part_of(hit, run[0][0], run[-1][1]) for kept, run in spans if kept]


def is_order(text: str) -> bool:
    """Whether one of its sentences tells the assistant what it must, or need not, do."""
    return has_cue("order", text.lower().replace("’", "'"))


def shares_words(sentence: str, question: Question) -> bool:
    """Whether it has a good part of the question's own keywords."""
    held = sum(question.weights.get(code, 0) for code in counted_codes(sentence))
    return held > _SHARED * sum(question.weights.values())


def echoes(sentence: str, said: str) -> bool:
    """Whether a reply's sentence repeats a telling word of what was said."""
    shared = set(terms(sentence)).intersection(terms(said))
    return any(entry_of(word).rarity >= _TELLING for word in shared)
