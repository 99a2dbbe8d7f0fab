"""What reaches a prompt that should not, and what does not that should.

    python benchmarks/applies.py DATA [scope profiles carried chat] [--embedder] [--half 0|1]

DATA is a folder with these files. The `.xz` ones are evaluation cases, as `ctxmode eval` reads.

scope.jsonl       `language`, `text`, and a `label`: lasting, conversation, once or none
profiles.jsonl    a user's `facts` (`said`, `value`, and maybe `later` and `new`) and `others`
longmemeval.jsonl.xz, with longmemeval-sittings.json: when each question is asked, and the times
                  of its `errands`, the conversations that are unrelated one-off jobs
rules-en.jsonl.xz, rules-zh.jsonl.xz    unrelated talk
locomo.jsonl.xz   friends' chat
"""

import argparse
import json
import lzma
import time
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from statistics import mean

import numpy as np

from ctxmode import Policy, Session, Store
from ctxmode.embeddings import LocalEmbedder
from ctxmode.facts import mine
from ctxmode.facts.classifier import classify
from ctxmode.records import Entry
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash

UNRELATED = {"en": "What is 17 times 23?", "zh": "17乘以23等于多少？"}
ABOUT_ME = {
    "en": ["What do you know about me?", "Remind me what you have learned of my life so far."],
    "zh": ["你都了解我些什么？", "把你记得的我的情况说一遍。"],
}
FILLER_MESSAGES = 120
CARRIED_USERS = 12


class RememberingEmbedder(LocalEmbedder):
    """The same unrelated talk goes into many stores."""

    def __init__(self):
        super().__init__()
        self.known = {}

    def __call__(self, texts):
        if new := [text for text in texts if text not in self.known]:
            self.known.update(zip(new, super().__call__(new), strict=True))
        return np.array([self.known[text] for text in texts])


def policy(budget):
    return Policy(window=budget, output_reserve=0, tokenizer="cl100k_base")


def lines(path, most=None):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in islice(file, most)]


@cache
def fillers(language):
    """Conversations without the rules that were buried in each."""
    found = []
    for case in lines(options.data / f"rules-{language}.jsonl.xz"):
        rules, messages = [probe["evidence"][0] for probe in case["probes"]], case["messages"]
        turns = zip(messages[::2], messages[1::2], strict=False)
        plain = (turn for turn in turns if not any(rule in turn[0]["content"] for rule in rules))
        found.append([message for turn in plain for message in turn])
    return found


def turn(text, **more):
    return [
        {"role": "user", "content": text, **more},
        {"role": "assistant", "content": "OK.", **more},
    ]


def session(name, store, budget):
    return Session(name, policy=policy(budget), store=store, user="user", embedder=options.embedder)


def shown(prompt):
    return squash(" ".join(message["content"] for message in prompt.messages))


def present(text, prompt):
    """Sentences that make up 80% of the text stand in the prompt word for word."""
    parts = [squash(sentence) for sentence in sentences(text)]
    return sum(len(part) for part in parts if part in prompt) >= 0.8 * len(squash(text))


def percent(results):
    return f"{100 * mean(results):.0f}% of {len(results)}"


def chosen(path):
    items = lines(path)
    return items if options.half is None else items[options.half :: 2]


def scope():
    results = defaultdict(list)
    for number, item in enumerate(chosen(options.scope or options.data / "scope.jsonl")):
        group = item["language"] if item["language"] in UNRELATED else "other"
        language, label = group.replace("other", "en"), item["label"]
        talks = fillers(language)[: options.fillers]
        talk = talks[number % len(talks)][:FILLER_MESSAGES]
        with Store() as store:
            first = session("first", store, 2000)
            first.add(talk[: number % 2 * 2], turn(item["text"]), talk[2:])
            if label in ("once", "none"):
                kept = (f for f in first.facts() if f.kind in ("rule", "preference"))
                here = any(fact.value in item["text"] for fact in kept)
            else:
                here = present(item["text"], shown(first.assemble(UNRELATED[language])))
            prompt = shown(session("second", store, 2000).assemble(UNRELATED[language]))
        parts = sentences(item["text"]) if label != "lasting" else [item["text"]]
        there = any(present(part, prompt) for part in parts)
        results[group, label].append((here, there))
        if options.show and (here, there) != (
            label in ("lasting", "conversation"),
            label == "lasting",
        ):
            print(f"    {label}, here {here}, there {there}: {item['text']}")
    for (group, label), pairs in results.items():
        here, there = zip(*pairs, strict=True)
        print(f"{group} {label}: here {percent(here)}, there {percent(there)}")


def profiles():
    current, stale, others = [], [], []
    for number, user in enumerate(chosen(options.data / "profiles.jsonl")):
        language, facts = user["lang"], user["facts"]
        talk = fillers(language)[number % len(fillers(language))]
        chats = [talk[at : at + 8] for at in range(0, 240, 8)]
        for at, item in enumerate([*facts, *user["others"]]):
            chats.insert(4 * at, turn(item["said"]))
        chats += [turn(fact["later"]) for fact in facts if "later" in fact]
        with Store() as store:
            for at, chat in enumerate(chats):
                day = (datetime(2026, 1, 1) + timedelta(3 * at)).isoformat()
                session(f"chat {at}", store, 1000).add([m | {"created_at": day} for m in chat])
            asked = [session("new", store, 1000).assemble(q) for q in ABOUT_ME[language]]
        for prompt in map(shown, asked):
            for fact in facts:
                current.append(squash(fact.get("new", fact["value"])) in prompt)
                if "new" in fact:
                    stale.append(squash(fact["value"]) in prompt and not current[-1])
                if options.show and not current[-1]:
                    print("    missed:", fact.get("later", fact["said"]))
            for item in user["others"]:
                others.append(squash(item["value"]) in prompt)
                if options.show and others[-1]:
                    print("    shown:", item["said"])
    print(
        f"profile: current {percent(current)}, stale alone {percent(stale)}, "
        f"someone else's {percent(others)}"
    )


def carried():
    sittings = json.loads((options.data / "longmemeval-sittings.json").read_text())
    tokens, errand_counts = defaultdict(list), []
    cases = lines(options.data / "longmemeval.jsonl.xz", 2 * CARRIED_USERS)
    for case in cases if options.half is None else cases[options.half :: 2]:
        errands = {
            squash(sentence)
            for m in case["messages"]
            if m["role"] == "user" and m["created_at"] in sittings[case["id"]]["errands"]
            for sentence in sentences(m["content"])
        }
        with Store() as store:
            for at, (_, chat) in enumerate(groupby(case["messages"], lambda m: m["created_at"])):
                session(f"chat {at}", store, 4000).add(list(chat))
            for budget in (200_000, 4000):
                prompt = session("new", store, budget).assemble(UNRELATED["en"])
                tokens[budget].append(prompt.tokens)
        text = shown(prompt)
        errand_counts.append(sum(len(sentence) > 15 and sentence in text for sentence in errands))
        if options.show:
            print(prompt.messages[0]["content"])
    print(
        f"carried, {len(errand_counts)} users: {mean(tokens[4000]):.0f} tokens, "
        f"{mean(errand_counts):.1f} errand sentences; {mean(tokens[200_000]):.0f} tokens of 200,000"
    )


def chat():
    said = [m for case in lines(options.data / "locomo.jsonl.xz") for m in case["messages"]]
    entries = [Entry(n, m | {"role": "user"}, "") for n, m in enumerate(said)]
    default = Policy()
    mine(entries[0], default)
    start = time.process_time()
    facts = [fact for entry in entries for fact in mine(entry, default)]
    each = (time.process_time() - start) / len(entries) * 1000
    for kind in ("rule", "preference"):
        found = [fact.value for fact in facts if fact.kind == kind]
        print(f"friends' chat: {1000 * len(found) / len(entries):.1f} {kind}s in 1,000 messages")
        if options.show:
            print(*found, sep="\n")
    split = [sentences(entry.text) for entry in entries]
    start = time.process_time()
    for parts in split:
        classify(parts)
    model = (time.process_time() - start) / len(entries) * 1000
    print(f"mining: {each:.2f} ms of CPU a message, {model:.2f} of them in the model")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scope, profiles, carried, chat)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--embedder", action="store_true", help="use the default LocalEmbedder")
    parser.add_argument("--scope", type=Path, help="a file in place of DATA/scope.jsonl")
    parser.add_argument("--half", type=int, choices=(0, 1), help="0 was seen during tuning")
    parser.add_argument("--fillers", type=int, help="how many conversations to vary")
    parser.add_argument("--show", action="store_true", help="list the mistakes")
    options = parser.parse_args()
    options.embedder = RememberingEmbedder() if options.embedder else None
    for name in options.parts:
        parts[name]()
