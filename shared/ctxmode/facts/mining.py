"""The facts of one message that need no language model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ctxmode.facts.classifier import classify
from ctxmode.facts.expiry import expiry
from ctxmode.facts.forgetting import request_gist
from ctxmode.facts.gist import gist_in, gist_of
from ctxmode.facts.grammar import SENTENCE_CHARS, read
from ctxmode.facts.lexicon import Array, lexicon
from ctxmode.facts.secrets import secrets_in
from ctxmode.facts.standing import Passage, Statements, judged_spans, sentence_of
from ctxmode.facts.things.mining import sentence_around, stated_facts
from ctxmode.facts.verdicts import FIRM, Setting, Verdict, verdict_on
from ctxmode.messages import fingerprint
from ctxmode.policy import Policy
from ctxmode.records import Entry, Fact
from ctxmode.text.terms import squash
from ctxmode.text.utterance import READ_CHARS, utterance_of

_MOST_SECRETS = 20
_STORY_TURNS = 6
_STATEMENTS = ("rule", "preference", "attribute")


def mine(
    entry: Entry,
    policy: Policy,
    earlier: Sequence[Entry] = (),
    vectors: Mapping[str, Array] | None = None,
) -> list[Fact]:
    """The events of a message, in the order they are to be recorded.

    `earlier` are the last few things that the user and the assistant said before it. `vectors`
    holds the embedder's vector for each of `sentences_to_embed`.
    """
    if entry.role == "assistant":
        return _without_secrets(entry, stated_facts(entry, policy, earlier))
    if entry.role != "user" or entry.message.get("own_words") is False:
        return []
    said = utterance_of(entry)
    before = [utterance_of(old) for old in earlier if old.role == "user"][-_STORY_TURNS:]
    statements = Statements(said, before, vectors)
    stated = stated_facts(entry, policy, earlier, statements.not_in_earnest())
    facts, requests = [], []
    for passage in statements.passages():
        if passage.verdict.kind == "forget":
            requests.append(_request(entry, passage, len(said.sentences) == 1, earlier))
        elif not _only_a_value(passage, stated):
            facts.append(fact_from(entry, passage, "user"))
    stated = [fact for fact in stated if not _is_a_rule_already(fact, facts)]
    # "Forget my rules. From now on be brief" keeps what follows it; "don't remember this" does not.
    first = [fact for fact in requests if "of_messages" not in fact.traits]
    last = [fact for fact in requests if "of_messages" in fact.traits]
    secrets = list(_secrets(entry))
    facts = [
        fact
        for fact in facts
        if fact.kind != "attribute" or not any(secret.value in fact.value for secret in secrets)
    ]
    return [*first, *_without_secrets(entry, [*stated, *facts]), *secrets, *last]


def sentences_to_embed(entry: Entry) -> list[str]:
    """Those in other languages than English and Chinese, which the built-in model reads poorly."""
    if entry.role != "user":
        return []
    said = utterance_of(entry)
    texts = (sentence_of(said, span) for span in judged_spans(said))
    return [text for text in texts if lexicon().foreign(lexicon().split(text).words)]


def key_of(kind: str, words: str) -> str:
    """The same for a repeat of the same words, however they are judged."""
    return f"{'rule' if kind == 'preference' else kind}:{fingerprint(squash(words))[:8]}"


def fact_from(entry: Entry, passage: Passage, source: str) -> Fact:
    start, end, verdict, gist_text = passage
    words = entry.text[start:end]
    anywhere = verdict.reach == "lasting" or read(gist_text).has("this_chat")
    return Fact(
        key_of(verdict.kind, words),
        words,
        verdict.kind,
        source,
        words,
        entry.position,
        entry.time,
        task=None if anywhere else entry.task,
        expires=None if verdict.kind == "attribute" else expiry(words, entry.time),
        span=(start, end),
        origin="model" if source == "model" else "mined",
        reach=verdict.reach,
        strength=verdict.strength,
        safety=verdict.safety,
        speaker=entry.message.get("name") or None,
        traits=gist_in(gist_text, verdict.marks, verdict.slots).traits,
    )


def written_fact(text: str, time: str, like: Fact | None = None) -> Fact:
    """A person's own wording as one lasting fact. `like` is the fact that it is an edit of."""
    sentence = text[:SENTENCE_CHARS]
    verdict = verdict_on(classify([sentence])[0], read(sentence), Setting())
    if like and like.kind in _STATEMENTS:
        slots = tuple(gist_of(like).slots)
        verdict = Verdict(like.kind, "lasting", like.strength, like.safety, slots=slots)
    elif verdict is None or verdict.kind not in _STATEMENTS:
        verdict = Verdict("preference", "lasting", FIRM)
    marks = {"everywhere", *(verdict.marks & {"sure"}), "changed"}
    return Fact(
        key_of(verdict.kind, text),
        text,
        verdict.kind,
        "application",
        text,
        time=time,
        origin="person",
        strength=verdict.strength,
        safety=verdict.safety,
        traits=gist_in(sentence, marks, verdict.slots).traits,
    )


def _request(entry: Entry, passage: Passage, alone: bool, earlier: Sequence[Entry]) -> Fact:
    traits = request_gist(entry, passage.gist_text, alone, earlier).traits
    return replace(fact_from(entry, passage, "user"), traits=traits, expires=None)


def _only_a_value(passage: Passage, stated: Sequence[Fact]) -> bool:
    """A deadline or a choice sounds like a limit, and is kept as a value or decision already."""
    verdict, parse = passage.verdict, read(passage.gist_text)
    within = [
        fact
        for fact in stated
        if fact.kind in ("value", "decision") and passage.start <= fact.span[0] < passage.end
    ]
    if not within or verdict.safety or verdict.kind == "retire":
        return False
    if verdict.kind == "attribute":
        # An order or a budget is no part of who the user is.
        lasting = any(fact.reach == "lasting" for fact in within)
        return (lasting or "sure" not in verdict.marks) and not parse.has("compound")
    if parse.has("every_time", "this_chat", "this_work", "of_replies"):
        return False
    topical = any(trait.startswith("subject:") for fact in within for trait in fact.traits)
    if verdict.kind == "preference" and topical:
        return True
    if parse.has("negative", "directs"):
        return False
    chosen = any(fact.kind == "decision" for fact in within)
    if verdict.reach == "conversation" and (chosen or verdict.kind == "preference"):
        return not parse.has("ongoing")
    named = any(fact.kind == "value" and "correction" not in fact.traits for fact in within)
    return named and not parse.has("compound")


def _is_a_rule_already(fact: Fact, statements: Sequence[Fact]) -> bool:
    """A decision that a lasting rule states, or the day on which a rule ends."""
    around = (
        other
        for other in statements
        if other.kind != "attribute" and other.span[0] <= fact.span[0] < other.span[1]
    )
    if "correction" in fact.traits:
        return any(other.expires for other in around)
    plain = fact.kind == "decision" and {"change", "pointed"}.isdisjoint(fact.traits)
    return plain and any(other.reach == "lasting" for other in around)


def _secrets(entry: Entry) -> Iterator[Fact]:
    text = entry.text
    for start, end, kind in secrets_in(text[:READ_CHARS])[:_MOST_SECRETS]:
        yield Fact(
            f"secret:{fingerprint(text[start:end])[:8]}",
            text[start:end],
            "secret",
            "user",
            sentence_around(text, start, end),
            entry.position,
            entry.time,
            span=(start, end),
            speaker=entry.message.get("name") or None,
            about=kind,
        )


def _without_secrets(entry: Entry, facts: list[Fact]) -> list[Fact]:
    """Less those whose value is a secret or part of one. A prompt covers those in the others."""
    if not any(fact.kind in ("value", "entity") for fact in facts):
        return facts
    text = entry.text[:READ_CHARS]
    values = [text[start:end] for start, end, _ in secrets_in(text)[:_MOST_SECRETS]]
    return [
        fact
        for fact in facts
        if fact.kind not in ("value", "entity")
        or not any(value in fact.value or fact.value in value for value in values)
    ]
