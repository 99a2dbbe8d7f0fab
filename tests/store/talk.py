"""Conversations and stand-in models for the store's tests."""

import json
import re
import zlib
from datetime import UTC, datetime, timedelta

from ctxmode import Policy, Session

POLICY = Policy(window=1000, output_reserve=100, tokenizer="cl100k_base", summary_merge=2)
TOPICS = ["kayak", "violin", "orchard", "glacier", "pottery", "harbour", "lantern", "图书馆"]
QUESTION = {
    "role": "user",
    "content": "What did I say earlier about the violin?",
    "created_at": "2025-03-01T09:00:00+00:00",
}


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def turn(number):
    topic = TOPICS[number % len(TOPICS)]
    time = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=number)).isoformat()
    said = f"I looked at the {topic} again on walk {number}. It was a grey and windy afternoon."
    reply = f"That sounds like a pleasant way to see the {topic}, even in weather like that."
    return [user(said, created_at=time), assistant(reply, created_at=time)]


def turns(start, stop):
    return [message for number in range(start, stop) for message in turn(number)]


def session_in(store, name="chat", **options):
    return Session(name, store=store, **{"policy": POLICY} | options)


def chat(session, start, stop):
    """Five turns at a time, with a prompt after each five, so that compactions happen."""
    for first in range(start, stop, 5):
        session.add(turns(first, min(first + 5, stop)))
        session.assemble(QUESTION)
    return session


def text_of(prompt):
    return json.dumps(prompt.messages, ensure_ascii=False)


def summariser(messages):
    """Says in its own words what the first walk it is shown was about."""
    seen = re.search(r"at the (\w+) again on walk (\d+)", messages[-1]["content"])
    return json.dumps({"state": [f"Looked at the {seen[1]} again on walk {seen[2]}"]})


def embedder(texts):
    vectors = [[0.01] * 32 for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % 32] += 1
    return vectors


def orders_in(facts):
    return [fact for fact in facts if fact.kind == "entity" and fact.value.startswith("AB-")]


def say(session, text, reply="Noted.", **more):
    session.add(user(text, **more), assistant(reply))
    return session


def shown(session, question="What should you keep in mind?"):
    return text_of(session.assemble(question))
