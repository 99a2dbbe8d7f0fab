"""How the checks on a model's summary treat faithful and faulty ones.

    python -m benchmarks.summary_checks [--misses]

A scripted model answers with the summary every time that it is asked. A faithful one is accepted if
all its lines are kept. A faulty one is caught if its false claim is not in the summary that stays,
or what it left out is in that summary or in the facts.
"""

import argparse
import json
import logging
from collections import Counter

from benchmarks.state import blocks, conversation, holds
from ctxmode import Policy, Session

FIELDS = {"g": "goals", "d": "decisions", "s": "state", "o": "open"}
LATER = [
    {"role": role, "content": "ok", "created_at": "2026-03-02"} for role in ("user", "assistant")
]


def outcome(messages, lines):
    """The summary that stays, and the text of the facts."""
    fields = {}
    for line in lines:
        fields.setdefault(FIELDS[line[0]], []).append(line[2:])
    reply = json.dumps(fields, ensure_ascii=False)
    policy = Policy(compact_every=1, recent_turns=1, recent_share=0)
    session = Session(policy=policy, llm=lambda _: reply)
    session.add([message | {"created_at": "2026-03-01"} for message in messages] + LATER)
    session.assemble("ok")
    return session.summaries()[0], " ".join(fact.quote for fact in session.facts())


def is_right(verdict, lines, summary, facts):
    if verdict == "ok":
        return all(line[2:] in summary.text for line in lines)
    if verdict.startswith("+"):
        return holds(f"{summary.text} {facts}", verdict[1:])
    return not any(holds(line, verdict[1:]) and line[2:] in summary.text for line in lines)


def main():
    logging.disable(logging.WARNING)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--misses", action="store_true", help="list what went wrong")
    given = parser.parse_args()
    for language in ("en", "zh"):
        counts = Counter()
        for block in blocks(f"summaries-{language}.txt"):
            judged = [line for line in block if line.startswith(("ok ", "bad "))]
            messages = conversation([line for line in block if line not in judged], language)
            for line in judged:
                kind, _, rest = line.partition(" ")
                lines = rest.split(" | ")
                verdict = lines.pop(0) if kind == "bad" else kind
                summary, facts = outcome(messages, lines)
                right = is_right(verdict, lines, summary, facts)
                counts.update([kind, *[f"{kind} right"] * right])
                if given.misses and not right:
                    lost = [text for text in lines if text[2:] not in summary.text]
                    print(f"    {verdict}: {summary.origin}, {summary.note}; lost {lost}")
        print(
            f"{language}: faithful accepted {counts['ok right']} of {counts['ok']}, "
            f"faulty refused or repaired {counts['bad right']} of {counts['bad']}"
        )


if __name__ == "__main__":
    main()
