"""The values, identifiers, decisions, commitments and state updates of one message."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from ctxmode.facts.state import state_updates
from ctxmode.facts.things.commitments import commitments
from ctxmode.facts.things.decisions import CHOSEN, decisions
from ctxmode.facts.things.traits import marked, marks
from ctxmode.facts.things.value_forms import CODES
from ctxmode.facts.things.values import stated_values
from ctxmode.facts.things.wording import Extent, Sentence, Setting, Wording, topic, wording_of
from ctxmode.limits import NAME_CHARS
from ctxmode.messages import calls_of, fingerprint, moment
from ctxmode.policy import Policy
from ctxmode.records import Entry, Fact, FactKind
from ctxmode.text.identifiers import Identifier, codes, identifiers
from ctxmode.text.markers import strip_state
from ctxmode.text.sentences import sentence_spans
from ctxmode.text.terms import squash
from ctxmode.text.utterance import Utterance, utterance_of

_SENTENCE_CHARS = 600
_USER_SENTENCES, _REPLY_SENTENCES = (150, 50), (8, 4)
"""How many are read at each end of a long message."""
_MOST_VALUES, _MOST_COMMITMENTS, _MOST_ENTITIES, _MOST_STATE = 20, 4, 20, 200
_SHORT_ANSWER = 20
_QUOTE_REACH = 150
_MEASURES = ("date", "time", "amount")
_DATED = re.compile(r"\((\d{4}-\d\d-\d\d)\) ")
_UNSAID = ("reasoning", "unread", "host")


def stated_facts(
    entry: Entry, policy: Policy, earlier: Sequence[Entry] = (), skip: Sequence[Extent] = ()
) -> list[Fact]:
    """In the order they are to be recorded. Nothing is mined from the spans in `skip`."""
    if entry.role not in ("user", "assistant"):
        return []
    said = utterance_of(entry)
    wording = wording_of(_language(said, earlier))
    place, speaker = (entry.position, entry.time, entry.task), entry.message.get("name") or None
    blank = Fact("", "", "value", entry.role, "", *place, reach="conversation", speaker=speaker)
    if entry.role == "user":
        skip = [*skip, *((start, end) for start, end, voice in said.sentences if voice != "own")]
        facts = _from_user(blank, _sentences(said, skip, *_USER_SENTENCES), entry, earlier, wording)
    else:
        facts = [*_state(blank, said), *_from_reply(blank, said, entry, earlier, wording)]
    return [*facts, *islice(_entities(blank, said, policy, facts, skip), _MOST_ENTITIES)]


def fact_of(entry: Entry, key: str, value: str, kind: FactKind, source: str, quote: str) -> Fact:
    """A fact of the entry's own task and speaker."""
    place = (entry.position, entry.time, entry.task)
    return Fact(key, value, kind, source, quote, *place, speaker=entry.message.get("name") or None)


def sentence_around(text: str, start: int, end: int) -> str:
    """The sentence that holds a span, or its nearest part when the sentence is long."""
    left = max(0, start - _QUOTE_REACH)
    spans = sentence_spans(text[left : end + _QUOTE_REACH])
    inside = [(a, b) for a, b in spans if left + b > start and left + a < end]
    return text[left + inside[0][0] : left + inside[-1][1]] if inside else text[start:end]


def _language(said: Utterance, earlier: Sequence[Entry]) -> str:
    """A short answer such as "B吧" or "2" has too few words to tell."""
    if said.language != "en" or len(said.text) > _SHORT_ANSWER or not earlier:
        return said.language
    worded = said.text.isascii() and len(said.text.strip()) > 2
    return "en" if worded else utterance_of(earlier[-1]).language if said.text.isascii() else "zh"


def _sentences(said: Utterance, skip: Sequence[Extent], head: int, tail: int) -> list[Sentence]:
    spans = list(said.sentences)
    del spans[head:-tail]
    own, text, found, before = said.own, said.text, [], ""
    for start, end, _ in spans:
        if end - start <= _SENTENCE_CHARS and not any(a < end and start < b for a, b in skip):
            found.append(Sentence(start, own[start:end], text[start:end], before))
        before = own[start:end]
    return found


def _from_user(
    blank: Fact, said: list[Sentence], entry: Entry, earlier: Sequence[Entry], wording: Wording
) -> list[Fact]:
    setting = Setting(entry, earlier)
    values = list(islice(_values(blank, said, setting, wording), _MOST_VALUES))
    if any("correction" in fact.traits for fact in values):
        values = [_with_reach(fact, blank, setting, wording) for fact in values]
    chosen = decisions(blank, said, setting, wording)
    # "Change the date to May 2" is a value, and needs no second line.
    changed = [fact.span[0] for fact in values if "change" in fact.traits and _is_measured(fact)]
    chosen = [
        fact
        for fact in chosen
        if "withdraws" in fact.traits
        or not any(fact.span[0] <= at < fact.span[1] for at in changed)
    ]
    # Nor does "I'll take flight HA136" need a line for its code.
    quotes = {fact.quote for fact in chosen}
    return [*(f for f in values if "record" not in f.traits or f.quote not in quotes), *chosen]


def _is_measured(fact: Fact) -> bool:
    return bool(marked(fact, "measure") - {"id"}) or "correction" not in fact.traits


def _values(
    blank: Fact, said: list[Sentence], setting: Setting, wording: Wording
) -> Iterator[Fact]:
    for sentence in said:
        if wording.hints("values", sentence.own):
            yield from stated_values(blank, sentence, setting, wording)


def _with_reach(fact: Fact, blank: Fact, setting: Setting, wording: Wording) -> Fact:
    """The correction of a lasting value has to be read wherever that value is."""
    measure = marked(fact, "measure")
    if "correction" not in fact.traits:
        return fact
    said = [
        Sentence(0, text[a:b], text[a:b]) for text in setting.said for a, b in sentence_spans(text)
    ]
    stated = _values(blank, said[:_MOST_VALUES], Setting(), wording)
    reaches = [old.reach for old in stated if marked(old, "measure") == measure]
    lasts = "lasting" in reaches if reaches else measure & {"phone", "email"}
    return replace(fact, reach="lasting") if lasts else fact


def _from_reply(
    blank: Fact, said: Utterance, entry: Entry, earlier: Sequence[Entry], wording: Wording
) -> Iterator[Fact]:
    # Beside a call, "I'll send it now" is only what the call does.
    if calls_of(entry.message):
        return iter(())
    sentences = _sentences(said, (), *_REPLY_SENTENCES)
    shown = strip_state(said.text)
    sentences = [sentence for sentence in sentences if shown == said.text or sentence.text in shown]
    found = commitments(blank, sentences, Setting(entry, earlier), wording)
    return islice(found, _MOST_COMMITMENTS)


def _state(blank: Fact, said: Utterance) -> Iterator[Fact]:
    if any(voice == "host" and end - start == len(said.text) for start, end, voice in said.others):
        return
    state = {key: value for update in state_updates(said.text) for key, value in update.items()}
    for key, value in islice(state.items(), _MOST_STATE):
        if key := key.strip()[:NAME_CHARS]:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield replace(
                blank,
                key=key,
                value="" if value is None else shown,
                kind="retire" if value is None else "state",
                source="state",
                quote=json.dumps({key: value}, ensure_ascii=False)[1:-1],
            )


def _entities(
    blank: Fact,
    said: Utterance,
    policy: Policy,
    facts: Sequence[Fact],
    skip: Sequence[Extent],
) -> Iterator[Fact]:
    text, seen = said.text, set()
    for start, end, voice in said.others:
        if voice in _UNSAID:
            text = text[:start] + "\n".ljust(end - start) + text[end:]
    by_user = blank.source == "user"
    found = identifiers(text, policy.patterns) if by_user else codes(text, policy.patterns)
    shown = text if by_user or not found else strip_state(text)
    for item in found:
        key = f"{item.kind}:{item.value}"[:NAME_CHARS]
        if key in seen or item.value not in shown or _is_covered(item, facts, skip):
            continue
        seen.add(key)
        holder = next((f for f in facts if f.kind == "value" and item.value in f.value), None)
        at = item.start if shown is text else shown.index(item.value)
        yield replace(
            blank,
            key=key,
            value=item.value,
            kind="entity",
            quote=holder.quote if holder else sentence_around(shown, at, at + len(item.value)),
            span=(item.start, item.end),
            traits=(
                f"measure:{item.kind}",
                *marks("code", [squash(item.value)] if item.kind == "id" else []),
            ),
        )


def _is_covered(item: Identifier, facts: Sequence[Fact], skip: Sequence[Extent]) -> bool:
    """A date that a value holds, or a code that it corrects, would outlive its replacement."""
    if any(start <= item.start < end for start, end in skip):
        return True
    values = [fact for fact in facts if fact.kind == "value"]
    if item.kind in _MEASURES and any(item.value in fact.value for fact in values):
        return True
    turned = (words for fact in values for words in marked(fact, "rejects"))
    return item.kind in (*_MEASURES, *CODES) and any(squash(item.value) in w for w in turned)


def received(blank: Fact, kind: FactKind, line: str) -> Fact:
    """A decision or commitment that came as a line of a handoff, which can be reversed like any."""
    if dated := _DATED.match(line):
        with suppress(ValueError):
            blank, line = replace(blank, time=moment(dated[1]).isoformat()), line[dated.end() :]
    traits = (
        "received",
        *marks("topic", topic(line)),
        *marks("code", [squash(c.value) for c in codes(line)]),
    )
    key = f"{kind}:{fingerprint(line)[:8]}"
    return replace(
        blank, key=key, value=line, kind=kind, quote=line, strength=CHOSEN, traits=traits
    )
