"""How many standing instructions are anchored, and how many ordinary sentences are too.

python benchmarks/rules.py [--show] [--prompts CASES] [--ordinary CASES ...]

CASES are evaluation cases as xz-compressed JSON Lines.
"""

import argparse
import json
import lzma
import random
import re
import time
import tomllib
from collections import Counter
from pathlib import Path

from ctxmode.facts import mine
from ctxmode.languages import detect
from ctxmode.policy import Policy
from ctxmode.records import Entry
from ctxmode.text.sentences import sentences
from ctxmode.text.terms import squash

POLICY = Policy(window=4000, output_reserve=0, tokenizer="cl100k_base")
BATCHES = tomllib.loads(Path(__file__).with_name("rules_sentences.toml").read_text("utf-8"))
QUESTION = {"en": "Right, what else is there?", "zh": "好，还有别的吗？"}
RULES_IN_A_CASE = 4


def cases(path):
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def anchored(text):
    facts = mine(Entry(0, {"role": "user", "content": text}, ""), POLICY)
    return [fact for fact in facts if fact.kind in ("rule", "preference")]


def present(rule, text):
    """Sentences that make up 80% of the rule stand in the text word for word."""
    parts, text = [squash(sentence) for sentence in sentences(rule)], squash(text)
    return sum(len(part) for part in parts if part in text) >= 0.8 * len(squash(rule))


def messages_and_rules(batch):
    for line in batch.splitlines():
        marked = re.search("«(.*)»", line)
        yield re.sub("[«»]", "", line), marked[1] if marked else line


def report(name, results, show):
    missed = [rule for rule, found in results if not found]
    count = len(results) - len(missed)
    print(f"{name}: {count} of {len(results)}, {count / len(results):.1%}")
    for rule in missed if show else ():
        print("   ", rule)


def detection(show):
    for language, batches in BATCHES.items():
        for name, batch in batches.items():
            results = [
                (rule, present(rule, " ".join(fact.value for fact in anchored(message))))
                for message, rule in messages_and_rules(batch)
            ]
            report(f"detected, {language} {name}", results, show)


def in_prompts(path, show):
    """Put the unseen sentences into the first half of conversations, and ask something else."""
    from ctxmode import Session

    conversations = [case["messages"] for case in cases(path)]
    language = detect(conversations[0][0]["content"])
    lines = list(messages_and_rules(BATCHES[language]["unseen"]))
    rng, results = random.Random(0), []
    for number, first in enumerate(range(0, len(lines), RULES_IN_A_CASE)):
        messages = list(conversations[number % len(conversations)])
        chosen = lines[first : first + RULES_IN_A_CASE]
        for message, _ in chosen:
            at = rng.choice([i for i, m in enumerate(messages[:200]) if m["role"] == "user"])
            messages[at:at] = [
                {"role": "user", "content": message},
                {"role": "assistant", "content": "OK."},
            ]
        session = Session("rules", policy=POLICY)
        session.add(messages)
        prompt = " ".join(m["content"] for m in session.assemble(QUESTION[language]).messages)
        results += [(rule, present(rule, prompt)) for _, rule in chosen]
    report(f"in the prompt, {language} unseen", results, show)


def ordinary(path, show):
    """Every anchor counts as wrong here, though people do state some rules and likes."""
    said = (m for case in cases(path) for m in case["messages"] if m["role"] == "user")
    texts = sorted({message["content"] for message in said})
    texts = random.Random(0).sample(texts, min(len(texts), 3000))
    for text in texts[:200]:
        anchored(text)
    start = time.process_time()
    facts = [fact for text in texts for fact in anchored(text)]
    each = (time.process_time() - start) / len(texts) * 1000
    total, kinds = sum(len(sentences(text)) for text in texts), Counter(f.kind for f in facts)
    print(
        f"{Path(path).name}: of {total} sentences, {kinds['rule'] / total:.1%} rules and "
        f"{kinds['preference'] / total:.1%} preferences; {each:.2f} ms a message"
    )
    for fact in facts if show else ():
        print("   ", fact.kind, fact.value[:200].replace("\n", " "))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="list the misses and wrong anchors")
    parser.add_argument("--prompts", nargs="*", default=[], metavar="CASES")
    parser.add_argument("--ordinary", nargs="*", default=[], metavar="CASES")
    arguments = parser.parse_args()
    detection(arguments.show)
    for path in arguments.prompts:
        in_prompts(path, arguments.show)
    for path in arguments.ordinary:
        ordinary(path, arguments.show)
