"""What an agent is shown of its own run, and what that costs.

    python -m benchmarks.agents [FILE] --budget 8000

FILE holds recorded runs, one a line, with `messages` and `moments`. Without it, the runs are those
of `benchmarks.agent_runs`. A call is made before each assistant message, and scored when its full
history is over the budget. Each measure is the mean share of some texts that are in the prompt:

    edits     the lines that the next call quotes from an earlier result
    recent    the three results before the latest, each under 1,000 tokens
    others    what `moments` lists, such as the paths changed so far

Reuse is the share of prompt tokens that repeat the start of the prompt before. Cost is the input of
all calls, a summariser's included, with those tokens at a tenth, against sending everything.
"""

import argparse
import json
import lzma
import re
from collections import Counter
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path

from langchain.agents.middleware import ClearToolUsesEdit, SummarizationMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import convert_to_messages, convert_to_openai_messages

from benchmarks import agent_runs
from ctxmode import Policy, Session
from ctxmode.messages import text_of
from tests.support.prompts import encoding, shape_problem

MEASURES = ("edits", "recent", "changed", "read", "plan", "failures", "findings", "identifiers")
SUMMARY = "The agent has read some files, made some changes and run the tests. " * 20


@cache
def encoded(text):
    return encoding().encode_ordinary(text)


@cache
def squashed(text):
    return re.sub(r"[\W_]+", "", text.lower())


def strings(value):
    if isinstance(value, dict | list):
        values = value.values() if isinstance(value, dict) else value
        return [text for inner in values for text in strings(inner)]
    return [str(value)]


def arguments_of(message):
    calls = message.get("tool_calls") or []
    return [text for call in calls for text in strings(json.loads(call["function"]["arguments"]))]


def tokens_of(message):
    calls = json.dumps(message["tool_calls"]) if message.get("tool_calls") else ""
    return encoded(f"<{message['role']}>\n{text_of(message)}{calls}\n")


def size(messages):
    return sum(len(tokens_of(message)) for message in messages)


def calls_in(messages):
    return [at for at, message in enumerate(messages) if message["role"] == "assistant"]


def with_ctxmode(messages, budget, tally, preset=None):
    settings = {"window": budget, "output_reserve": 0, "tokenizer": "cl100k_base"}
    session = Session(policy=Policy.preset(preset, **settings) if preset else Policy(**settings))
    added = 0
    for at in [*calls_in(messages), len(messages)]:
        session.add(messages[added:at])
        added = at
        yield session.assemble().messages


def with_agent_preset(messages, budget, tally):
    return with_ctxmode(messages, budget, tally, "agent")


def everything(messages, budget, tally):
    return (messages[:at] for at in [*calls_in(messages), len(messages)])


def newest_rounds(messages, budget, tally):
    """The system prompt, the first question, and the newest rounds that fit."""
    for given in everything(messages, budget, tally):
        start, left = len(given), budget - size(given[:2])
        while start > 2 and (left := left - size([given[start - 1]])) >= 0:
            start -= 1
        while start < len(given) and given[start]["role"] != "assistant":
            start += 1
        yield given[:2] + given[start:]


def native_size(messages):
    return size(convert_to_openai_messages(messages))


def with_summarization(messages, budget, tally):
    """Its summary is a fixed 280 tokens, so only its cost and its newest rounds are comparable."""
    middleware = SummarizationMiddleware(
        FakeListChatModel(responses=[SUMMARY]),
        trigger=("tokens", budget - size(messages[:1])),
        keep=("tokens", 3 * budget // 8),
        token_counter=native_size,
        trim_tokens_to_summarize=None,
    )
    state, added = [], 1
    for at in [*calls_in(messages), len(messages)]:
        state, added = state + convert_to_messages(messages[added:at]), at
        if update := middleware.before_model({"messages": state}, None):
            kept = update["messages"][1:]
            tally["cost"] += native_size(state) - native_size(kept[1:])
            state = kept
        yield [messages[0], *convert_to_openai_messages(state)]


def with_context_editing(messages, budget, tally):
    """ContextEditingMiddleware applies this edit to a copy of the messages on every call."""
    native, edit = convert_to_messages(messages), ClearToolUsesEdit(trigger=budget)
    for at in [*calls_in(messages), len(messages)]:
        edited = native[:at]
        edit.apply(edited, count_tokens=native_size)
        yield convert_to_openai_messages(edited)


CONTENDERS = {
    "ctxmode": with_ctxmode,
    "agent preset": with_agent_preset,
    "newest rounds": newest_rounds,
    "SummarizationMiddleware": with_summarization,
    "ContextEditingMiddleware": with_context_editing,
}


def wanted(case, at):
    """By measure, the texts that the prompt before this message should hold."""
    messages = case["messages"]
    results = [text_of(message) for message in messages[:at] if message["role"] == "tool"]
    texts = {"recent": [text for text in results[-4:-1] if len(encoded(text)) < 1000]}
    if at < len(messages):
        earlier = "\0".join(map(squashed, results))
        lines = (line for text in arguments_of(messages[at]) for line in text.splitlines()[1:])
        texts["edits"] = [x for x in lines if len(x.strip()) >= 20 and squashed(x) in earlier]
    return texts | next((moment for moment in case["moments"] if moment["after"] == at), {})


def judged(cases, contender, budget):
    tally = Counter()
    for case in cases:
        messages, previous = case["messages"], []
        prompts = contender(messages, budget, tally)
        for at, prompt in zip([*calls_in(messages), len(messages)], prompts, strict=True):
            tokens = [token for message in prompt for token in tokens_of(message)]
            reused = sum(takewhile(bool, map(eq, previous, tokens)))
            tally["cost"] += len(tokens) - 0.9 * reused
            previous = tokens
            if size(messages[:at]) <= budget or contender is everything:
                continue
            tally.update(calls=1, sent=len(tokens), reused=reused, over=len(tokens) > budget)
            tally["invalid"] += at < len(messages) and shape_problem(prompt) is not None
            said = (text for m in prompt for text in (text_of(m), *arguments_of(m)))
            shown = "".join(map(squashed, said))
            for measure, texts in wanted(case, at).items():
                if measure in MEASURES and texts:
                    tally[f"all {measure}"] += 1
                    tally[measure] += sum(squashed(text) in shown for text in texts) / len(texts)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--budget", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=100, help="of the made-up runs; 0 was tuned on")
    parser.add_argument("--only", choices=CONTENDERS, nargs="+", default=list(CONTENDERS))
    arguments = parser.parse_args()
    if arguments.file:
        with (lzma.open if arguments.file.suffix == ".xz" else open)(arguments.file, "rb") as lines:
            cases = [json.loads(line) for line in lines]
    else:
        cases = agent_runs.cases(arguments.seed, 2)
    whole = judged(cases, everything, arguments.budget)["cost"]
    for row, name in enumerate(arguments.only):
        tally = judged(cases, CONTENDERS[name], arguments.budget)
        calls = tally["calls"] or 1
        shares = {m: tally[m] / tally[f"all {m}"] for m in MEASURES if tally[f"all {m}"]}
        shares |= {"reuse": tally["reused"] / (tally["sent"] or 1), "cost": tally["cost"] / whole}
        shares |= {"over budget": tally["over"] / calls, "invalid": tally["invalid"] / calls}
        if not row:
            print(f"| {tally['calls']} calls, % | {' | '.join(shares)} | mean tokens |")
            print("|---" * (len(shares) + 2) + "|")
        cells = " | ".join(f"{100 * share:.1f}" for share in shares.values())
        print(f"| {name} | {cells} | {tally['sent'] / calls:.0f} |", flush=True)


if __name__ == "__main__":
    main()
