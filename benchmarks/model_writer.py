"""Count how often a real model's summaries and facts pass ctxmode's checks.

    python benchmarks/model_writer.py CASES... --url http://127.0.0.1:8080/v1 --model NAME

Each CASES is a file for `ctxmode eval`. From each of its first conversations, the model is given
one short passage: the turns around the first probe's evidence, or else the opening turns.
"""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from chat_model import ChatModel, add_server_arguments
from rich.progress import track

from ctxmode.assembly.anchors import statement
from ctxmode.evaluation import read_cases
from ctxmode.facts import extract, mine
from ctxmode.languages import detect
from ctxmode.policy import Policy
from ctxmode.records import Entry
from ctxmode.summary import improve, summarise
from ctxmode.tokens import counter_for

PASSAGE_TOKENS = 400
REPLY_TOKENS = 400
POLICY = Policy(tokenizer="cl100k_base")
COUNTER = counter_for(POLICY)


def passage(case):
    """Whole turns of about `PASSAGE_TOKENS`, from the turn before the evidence."""
    entries = [
        Entry(position, message, message.get("created_at", ""), tokens=COUNTER.message(message))
        for position, message in enumerate(case.messages)
        if message["role"] != "system"
    ]
    evidence = case.probes[0].evidence[0] if case.probes else ""
    found = next((n for n, entry in enumerate(entries) if evidence in entry.text), 0)
    turns = [n for n, entry in enumerate(entries) if entry.role == "user"]
    start = max((n for n in turns if n < found), default=0)
    ends = (n for n in turns if n > found and size(entries[start:n]) >= PASSAGE_TOKENS)
    return entries[start : next(ends, None)]


def size(entries):
    return sum(entry.tokens for entry in entries)


def drive(steps, model):
    """What the steps return, and the model's replies on the way."""
    replies = []
    try:
        while True:
            replies.append(model(steps.send(replies[-1] if replies else None).messages))
    except StopIteration as stop:
        return stop.value, replies


def summary_of(entries, language, model):
    facts = (fact for entry in entries for fact in mine(entry, POLICY))
    anchored = "\n".join(statement(fact) for fact in facts if fact.kind != "preference")
    extractive = summarise(entries, POLICY, language)
    steps = improve(extractive, entries, anchored, POLICY, COUNTER.text, language)
    summary, replies = drive(steps, model)
    outcome = {"model": "accepted", "repaired": "repaired", "fallback": "replaced"}[summary.origin]
    return {"counts": {outcome: 1}, "result": asdict(summary), "replies": replies}


def facts_of(entries, language, model):
    found, replies = drive(extract(entries, POLICY, COUNTER.text, language), model)
    outcome = "unreadable" if found.failure else "repaired" if found.repaired else "clean JSON"
    counts = {outcome: 1, "new facts": len(found.facts), "proposals rejected": found.rejected}
    return {"counts": counts, "result": asdict(found), "replies": replies}


def print_table(job, rows):
    columns = sorted({name for row in rows for name in row["counts"]})
    print(f"\n| {job} | passages | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
    for language in sorted({row["language"] for row in rows}):
        counts = [Counter(row["counts"]) for row in rows if row["language"] == language]
        totals = (str(sum(count[name] for count in counts)) for name in columns)
        print(f"| {language} | {len(counts)} | {' | '.join(totals)} |")


def main():
    jobs = {"summaries": summary_of, "facts": facts_of}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path, nargs="+")
    add_server_arguments(parser)
    parser.add_argument("--conversations", type=int, default=3, help="from each file")
    parser.add_argument("--skip", type=int, default=0, help="conversations to pass over first")
    parser.add_argument("--only", choices=jobs)
    parser.add_argument("--json", type=Path, help="write every reply and result here")
    arguments = parser.parse_args()

    model = ChatModel(arguments, REPLY_TOKENS)
    chosen = slice(arguments.skip, arguments.skip + arguments.conversations)
    cases = [case for path in arguments.cases for case in read_cases(path)[chosen]]
    results = {job: [] for job in jobs if arguments.only in (None, job)}
    for job, rows in results.items():
        for case in track(cases, job):
            entries = passage(case)
            language = detect(" ".join(entry.text for entry in entries if entry.role == "user"))
            row = {"case": case.id, "language": language, "tokens": size(entries)}
            rows.append(row | jobs[job](entries, language, model))
        print_table(job, rows)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main()
