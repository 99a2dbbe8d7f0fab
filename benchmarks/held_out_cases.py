"""Bury questions that recall was never tuned on in long conversations.

    python benchmarks/held_out_cases.py LANGUAGE CASES OUT

The exchanges in `held_out/questions.jsonl` are model-written, by a model that saw neither the code
nor other data. They go at random between the turns of the first four conversations in CASES, whose
own probes are dropped. Tune nothing on them.
"""

import json
import random
import sys
from pathlib import Path

from ctxmode.evaluation import read_cases

QUESTIONS = Path(__file__).parent / "held_out" / "questions.jsonl"
CONVERSATIONS = 4


def buried(items, messages, draw):
    messages = list(messages)
    starts = [n for n, message in enumerate(messages) if message["role"] == "user"]
    exchanges = [exchange for item in items for exchange in item["exchanges"]]
    places = [n for item in items for n in sorted(draw.sample(starts, len(item["exchanges"])))]
    for place, exchange in sorted(zip(places, exchanges, strict=True), key=lambda pair: -pair[0]):
        time = {key: value for key, value in messages[place].items() if key == "created_at"}
        turn = [{"role": role, "content": exchange[role], **time} for role in ("user", "assistant")]
        messages[place:place] = turn
    probes = [
        {"question": item["question"], "evidence": [one["evidence"] for one in item["exchanges"]]}
        for item in items
    ]
    return {"messages": messages, "probes": probes}


def main(language, source, out):
    items = [json.loads(line) for line in QUESTIONS.read_text("utf-8").splitlines()]
    items = [item for item in items if item["language"] == language]
    cases = [
        {
            "id": f"{language}-{n}",
            **buried(items[n::CONVERSATIONS], case.messages, random.Random(n)),
        }
        for n, case in enumerate(read_cases(Path(source))[:CONVERSATIONS])
    ]
    Path(out).write_text("".join(json.dumps(case) + "\n" for case in cases), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
