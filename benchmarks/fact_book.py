"""What the fact book costs after many messages.

python benchmarks/fact_book.py CASES [MESSAGES]

CASES are evaluation cases as xz-compressed JSON Lines. Their messages are repeated to length, with
nouns swapped at random so that the repeats are new facts.
"""

import json
import random
import re
import sys
import time
import tracemalloc
from dataclasses import asdict
from itertools import cycle, islice
from pathlib import Path

from applies import lines

from ctxmode import Policy
from ctxmode.facts import FactBook, Occasion, mine
from ctxmode.records import Entry, Fact

SCOPE, POLICY = Occasion(""), Policy()
RULES = 1000
AFTER_ARTICLE = re.compile(r"(?:(?<=\bthe )|(?<=\ba )|(?<=\bmy ))[a-z]+|\b[a-z]{8,}\b")


def varied(messages, count):
    rng = random.Random(0)
    words = [word for message in messages for word in AFTER_ARTICLE.findall(message["content"])]
    for message in islice(cycle(messages), count):
        text = AFTER_ARTICLE.sub(lambda _: rng.choice(words), message["content"])
        yield {"role": message["role"], "content": text}


def loaded(rows):
    book = FactBook()
    for row in rows:
        fields = json.loads(row)
        book.apply(Fact(**fields | {name: tuple(fields[name]) for name in ("span", "traits")}))
    return book


def reading_time(book, questions):
    start = time.process_time()
    for question in questions:
        book.standing(SCOPE)
        book.latest(SCOPE, ["value"], 50)
        book.relevant(question, SCOPE, 20, ("pin", "rule", "preference"))
        book.relevant(question, SCOPE, 20, ("value", "entity"))
    return (time.process_time() - start) / len(questions) * 1000


def rules():
    """Distinct lasting rules, from the training data."""
    files = sorted((Path(__file__).parents[1] / "training/data").glob("en-*.txt"))
    said = [
        line[2:]
        for f in files
        for line in f.read_text("utf-8").splitlines()
        if line[:2] in ("L ", "LR")
    ]
    texts = (text.removeprefix("PSC ").split(" ¦ ")[0] for text in said)
    entries = (Entry(n, {"role": "user", "content": t}, "2025-01-01") for n, t in enumerate(texts))
    found = (
        f for entry in entries for f in mine(entry, POLICY) if f.kind in ("rule", "preference")
    )
    return list(islice(found, RULES))


def main(path, count="20000"):
    given, book = rules(), FactBook()
    start = time.process_time()
    for fact in given:
        book.apply(fact)
    print(f"{len(given)} rules load in {(time.process_time() - start) * 1000:.0f} ms")
    data = lines(Path(path))
    messages = list(varied([m for case in data for m in case["messages"]], int(count)))
    questions = [probe["question"] for case in data for probe in case["probes"]]
    start = time.process_time()
    facts = [f for n, m in enumerate(messages) for f in mine(Entry(n, m, "2025-01-01"), POLICY)]
    print(f"mining: {(time.process_time() - start) / len(messages) * 1000:.2f} ms a message")
    for share in (10, 1):
        rows = [json.dumps(asdict(fact)) for fact in facts[: len(facts) // share]]
        start = time.process_time()
        book = loaded(rows)
        seconds = time.process_time() - start
        tracemalloc.start()
        book = loaded(rows)
        megabytes = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()
        print(
            f"{len(messages) // share} messages, {len(rows)} facts: loads in {seconds:.1f} s, "
            f"{megabytes:.0f} MB, {reading_time(book, questions):.2f} ms of look-ups a turn"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
