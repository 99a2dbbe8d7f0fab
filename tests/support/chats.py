"""Messages and conversations for tests."""

import json
import random

from ctxmode import Policy, Session
from ctxmode.messages import text_of
from tests.support.prompts import assert_valid, independent_count

_THINGS = [
    "river",
    "garden",
    "engine",
    "market",
    "window",
    "harbour",
    "violin",
    "ladder",
    "meadow",
    "tunnel",
    "castle",
]
_DOINGS = [
    "passed",
    "painted",
    "measured",
    "visited",
    "sketched",
    "repaired",
    "photographed",
    "described",
]


def user(content, **more):
    return {"role": "user", "content": content, **more}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def system(content):
    return {"role": "system", "content": content}


def calling(*ids, name="lookup", arguments=None, **more):
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    calls = [{"id": id_, "type": "function", "function": function} for id_ in ids]
    return assistant(None, tool_calls=calls, **more)


def result(id_, content):
    return {"role": "tool", "tool_call_id": id_, "content": content}


def filler(turns, seed=0):
    """Ordinary turns, which hold no rule and no fact."""
    pick = random.Random(seed).choice

    def sentence():
        return (
            f"The {pick(_THINGS)} crew {pick(_DOINGS)} the {pick(_THINGS)} by the {pick(_THINGS)}."
        )

    return [
        say(" ".join(sentence() for _ in range(size)))
        for _ in range(turns)
        for say, size in ((user, 2), (assistant, 3))
    ]


def policy(budget=1000, **settings):
    return Policy(window=budget, output_reserve=0, tokenizer="cl100k_base", **settings)


def session(budget=1000, *, store=None, llm=None, **settings):
    return Session("chat", policy=policy(budget, **settings), store=store, llm=llm)


def checked(chat, question=None, **request):
    """A prompt that the independent judges have passed."""
    prompt = chat.assemble(question, **request)
    assert_valid(prompt.messages)
    assert (
        independent_count(prompt.messages, request.get("tools")) <= prompt.tokens <= prompt.budget
    )
    assert sum(prompt.report.sections.values()) == prompt.tokens
    return prompt


def play(chat, messages, **request):
    """Add the messages one by one, with a prompt before each reply."""
    prompts = []
    for message in messages:
        if message["role"] == "assistant":
            prompts.append(checked(chat, **request))
        chat.add(message)
    return prompts


def text(prompt):
    return "\n".join(map(text_of, prompt.messages))


def notes(prompt, action):
    return [note for note in prompt.report.notes if note.action == action]
