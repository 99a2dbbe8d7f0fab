"""A summary made of the conversation's own sentences, with no model.

It goes into the system message, so who may say what is strict: only the user's own words become
goals, only what the facts hold as a rule is a constraint, and a tool gives nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ctxmode.languages import LANGUAGES, load
from ctxmode.policy import Policy
from ctxmode.records import Entry, Fact, Place, Summary
from ctxmode.summary.cues import Cues, read, words
from ctxmode.summary.items import BINDING, Item, choose, stands_alone, worth_of
from ctxmode.summary.known import NOTHING_KNOWN, Known, is_stale
from ctxmode.summary.segmenting import paused
from ctxmode.summary.statements import Statement, plain_name, statements
from ctxmode.summary.tongues import tongue_of, word_in

VERSION = 2
"""Of what code writes. A stored summary of another version is written again."""

_SHARE_OF_SOURCE = 0.4
_FEWEST_WORDS = 20
_MOST_LINES = 4
_ASSISTANT_WEIGHT = 0.6
_LONG_REPLY = 5
"""In sentences. A longer reply explains, and only its conclusions are of use later."""
_RESULTS = frozenset({"outcome", "closed", "open"})
_WISHES = frozenset({"goal", "request"})
_NEVER_QUOTED = ("retire", "forget", "secret")

Said = list[tuple[Statement, Cues]]


@dataclass
class _Topic:
    turns: list[list[tuple[Entry, Said]]] = field(default_factory=list)
    content: set[str] = field(default_factory=set)
    settled: bool = False
    """A reply has given a result, so that another wish is another topic."""


def summarise(
    segment: Sequence[Entry], policy: Policy, language: str, known: Known = NOTHING_KNOWN
) -> Summary:
    """The level 0 summary of a segment, which must not be empty."""
    spoken = [entry for entry in segment if entry.role in ("user", "assistant")]
    tongue = language
    if policy.language == "auto" and language == "en":
        tongue = tongue_of(" ".join(entry.text[:200] for entry in spoken[:4])) or language
    known = replace(known, changes=[c for c in known.changes if c.since <= segment[-1].position])
    items = [item for topic in _topics(spoken) for item in _items(topic, policy, tongue, known)]
    size = sum(words(entry.text[:4000]) for entry in spoken)
    room = min(policy.summary_words, max(_SHARE_OF_SOURCE * size, _FEWEST_WORDS))
    first, last = segment[0], segment[-1]
    fields, places = choose(items, room, policy)
    extent = (first.position, last.position + 1)
    return Summary(
        0, *extent, fields, first.task, first.time, last.time, places=places, version=VERSION
    )


def _topics(entries: Sequence[Entry]) -> list[_Topic]:
    topics: list[_Topic] = []
    last: tuple[Entry, Said] | None = None
    for entry in entries:
        said = [(statement, read(statement.text)) for statement in statements(entry)]
        content = {word for _, reading in said for word in reading.content}
        apart = last is None or paused(last[0], entry)
        if apart or (last and entry.role == "user" and _turns_away(said, last[1], topics[-1])):
            topics.append(_Topic([[]]))
        elif entry.role == "user":
            topics[-1].turns.append([])
        last = entry, said
        topics[-1].turns[-1].append(last)
        topics[-1].content |= content
        topics[-1].settled |= entry.role != "user" and any("outcome" in r.cues for _, r in said)
    return topics


def _turns_away(said: Said, before: Said, topic: _Topic) -> bool:
    cues = {cue for _, reading in said for cue in reading.cues}
    content = {word for _, reading in said for word in reading.content}
    if ("greeting" in cues and len(topic.turns) > 1) or (topic.settled and "goal" in cues):
        return True
    shared = len(content & topic.content)
    asked = before and before[-1][1].cues & {"question", "courtesy"} == {"question"}
    if "dangling" in said[0][1].cues if said else True:
        return "goal" in cues and len(content) >= 4
    if not cues.isdisjoint(_WISHES) and (not asked or ("request" in cues and len(content) >= 4)):
        return len(content) >= 2 and (topic.settled or shared <= 0.4 * len(content))
    return not asked and len(content) >= 3 and not shared


def _items(topic: _Topic, policy: Policy, tongue: str, known: Known) -> list[Item]:
    """A topic's lines. None is worth more than the first, without which it would not be read."""
    items: list[Item] = []
    for turn in topic.turns:
        passing = False
        for entry, said in turn:
            if entry.role == "user":
                passing = _is_passing(said) and (bool(items) or len(topic.turns) == 1)
            start = topic.turns[0][0][0].position
            chosen = _lines(entry, said, policy, known, passing, opening=not items)
            items += _placed(entry, chosen, start, tongue)
    times = {entry.position: entry.time for turn in topic.turns for entry, _ in turn}
    # Looking for secrets is slow, so the lines that would not be chosen go first.
    weak = sorted(items[1:], key=lambda item: (item.field not in BINDING, -item.place.worth))
    weak = [
        item for item in weak[_MOST_LINES + len(topic.turns) // 2 :] if item.field not in BINDING
    ]
    items = [item for item in items if item not in weak and _may_stand(item, times, known)]
    told = [item for item in items if item.field != "constraints"]
    while told and not stands_alone(told[0].field, told[0].reading, followed=True):
        items.remove(told.pop(0))
    if len(told) == 1 and not stands_alone(told[0].field, told[0].reading, followed=False):
        items.remove(told.pop())
    ranked = sorted(told[1:], key=lambda item: -item.place.worth)
    for rank, item in enumerate(ranked):
        item.place = item.place._replace(worth=round(item.place.worth * 0.8**rank, 3))
    # A wish without what came of it would read as if it were still open.
    best = max((item.place.worth for item in (*told[:1], *ranked[:1])), default=0.0)
    for item in (*told[:1], *ranked[:1]):
        item.place = item.place._replace(worth=best)
    return items


def _may_stand(item: Item, times: dict[int, str], known: Known) -> bool:
    text, position = item.text, item.place.position
    hidden = known.veil(text, position, times[position]) != text
    return not hidden and not is_stale(text, position, known.changes)


def _is_passing(said: Said) -> bool:
    """Whether a message only asks for a piece of information."""
    asks = [reading.cues for _, reading in said if "question" in reading.cues]
    wishes = any("goal" in reading.cues for _, reading in said)
    if any({"request", "dangling"} <= reading.cues for _, reading in said):
        return not wishes
    return bool(asks) and not wishes and not any({"request", "personal"} <= cues for cues in asks)


def _lines(
    entry: Entry, said: Said, policy: Policy, known: Known, passing: bool, opening: bool
) -> Iterator[tuple[Statement, Cues, str]]:
    facts = known.said(entry.position)
    # An assistant with a name is a party to the conversation, and not only its help desk.
    user, party = entry.role == "user", entry.role == "user" or bool(entry.message.get("name"))
    for statement, reading in said:
        cues = reading.cues
        kinds = {fact.kind for fact in facts if _overlaps(fact, statement)}
        if not kinds.isdisjoint(_NEVER_QUOTED):
            continue
        if "rule" in kinds:
            if "constraints" in policy.summary_fields:
                yield statement, reading, "constraints"
            continue
        above = read(statement.heading).cues if statement.listed and statement.heading else set()
        cues.update(above & ({"open", "errand"} if user else {"open"}))
        cues.update(["decision"] if "decision" in kinds else [])
        if not party and cues.isdisjoint(_RESULTS):
            if passing or opening or statement.listed or len(said) > _LONG_REPLY:
                continue
        elif not party and "open" not in cues and (statement.listed or (passing and opening)):
            continue
        name = _field(cues, user, policy.summary_fields, leads=opening and not passing)
        if name and _tells(statement.text, reading, name):
            opening = opening and not party
            yield statement, reading, name


def _overlaps(fact: Fact, statement: Statement) -> bool:
    start, end = fact.span
    return start < statement.offset + len(statement.text) and statement.offset < end


def _placed(
    entry: Entry,
    lines: Iterator[tuple[Statement, Cues, str]],
    topic: int,
    tongue: str,
) -> Iterator[Item]:
    name = plain_name(entry.message.get("name"))
    speaker = name or ("" if entry.role == "user" else word_in(tongue, "assistant"))
    form = load(tongue if tongue in LANGUAGES else "en", "summary")["said"]
    for (text, offset, _, _), reading, field_name in lines:
        size = words(text)
        worth = worth_of(text, field_name, reading, size)
        worth *= 1.0 if name or not speaker else _ASSISTANT_WEIGHT
        place = Place(topic, entry.position, offset, round(worth, 3), entry.time[:10])
        text = form.format(speaker=speaker, text=text) if speaker else text
        yield Item(text, field_name, reading, size + bool(speaker), place)


def _field(cues: set[str], user: bool, wanted: Sequence[str], leads: bool) -> str | None:
    """The most fitting of the wanted fields. A question counts only where it opens a topic."""
    asks = "question" in cues
    fitting = []
    if "open" in cues and "courtesy" not in cues and not asks:
        fitting.append("open")
    if user and "reported" not in cues:
        if ("errand" in cues or "open" in cues) and (not asks or "request" in cues):
            fitting.append("open")
        if "feeling" in cues:
            fitting.append("feelings")
        if "decision" in cues and not asks:
            fitting.append("decisions")
        if "goal" in cues or ("request" in cues and not asks):
            fitting.append("goals")
        if asks and leads and ("request" in cues or "listener" not in cues):
            fitting.append("goals")
    fitting += [] if asks else ["state"]
    return next((name for name in fitting if name in wanted), None)


def _tells(sentence: str, reading: Cues, name: str) -> bool:
    cues, content, specifics = reading
    if sentence.endswith((":", "：")) and name != "goals":
        return False
    if name == "open":
        return bool(content)
    polite = "courtesy" in cues or ("greeting" in cues and len(content) < 4)
    if not content or (polite and "goal" not in cues and not any(map(str.isdigit, sentence))):
        return False
    return len(content) + specifics >= (3 if name == "state" and "closed" not in cues else 2)


def first_words(entries: Iterable[Entry], known: Known) -> tuple[str, Entry] | None:
    """The first sentence that names something, be it only a question, and is no instruction."""
    for entry in entries:
        barred = [
            fact
            for fact in known.said(entry.position)
            if fact.kind in ("rule", *_NEVER_QUOTED) or fact.superseded_by
        ]
        for statement in statements(entry):
            text, reading = statement.text, read(statement.text)
            free = not any(_overlaps(fact, statement) for fact in barred)
            telling = free and _tells(text, reading, "goals")
            if telling and known.veil(text, entry.position, entry.time) == text:
                return text, entry
    return None
