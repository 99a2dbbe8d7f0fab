"""Is the current state of things in the prompt, after a long conversation about something else?

    python -m benchmarks.state DATA [--part tuning|held-back] [--misses]

DATA holds agent-runs, crosswoz, rules-en and rules-zh as `.jsonl.xz`. Each case is followed by 60
turns of the last two and an unrelated question, in 2,000 tokens. A value is stale if it stands in
the prompt without what replaced it. Drafts are asked for 200 turns later, in 4,000 tokens. Only the
public API is used, so that any release can be measured.
"""

import argparse
import json
import lzma
import re
import tomllib
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ctxmode import Policy, Session

CASES = Path(__file__).parent / "state_cases"
QUESTIONS = {"en": "Why is the sky blue?", "zh": "天空为什么是蓝色的？"}
NOTED = {"en": "Noted.", "zh": "好的。"}
RECORDED = 40
PARTS = {"tuning": slice(0, None, 2), "held-back": slice(1, None, 2)}
"""Of the recorded conversations."""
CHANGING = re.compile("^(?:book|cancel|update|send)_")
SAME_BUSINESS = re.compile("flight|airline|餐馆|酒店|景点|周边|地址|电话|评分|门票", re.IGNORECASE)
"""Turns that would not be unrelated to a recorded case."""
RECOMMENDED = re.compile(
    "推荐[您你]们?去?(?:人均消费\\d+元的)?([^，。！？、,或]{3,20}?)(?:这[家个]|用餐|游玩|住宿|吧|[，。])"
)


class Case(NamedTuple):
    messages: list
    current: list
    stale: list = ()


def squash(text):
    return re.sub(r"[\W_]+", "", text.casefold())


def holds(prompt, text):
    """A short number has to stand by itself, and not inside a date."""
    if text.isdigit() and len(text) < 4:
        return bool(re.search(rf"(?<![\d:.-]){text}(?![\d:-])", prompt))
    return squash(text) in squash(prompt)


def blocks(name):
    text = (CASES / name).read_text("utf-8")
    return [block.splitlines() for block in text.split("\n\n")[1:]]


def conversation(lines, language, filler=None):
    messages = []
    for line in lines:
        role = "assistant" if line.startswith("a: ") else "user"
        if role == "user" and messages and messages[-1]["role"] == "user":
            messages.append({"role": "assistant", "content": NOTED[language]})
        if line == "...":
            messages += filler(8)
        else:
            messages.append(
                {"role": role, "content": line.removeprefix("a: ").replace("\\n", "\n")}
            )
    if messages[-1]["role"] == "user":
        messages.append({"role": "assistant", "content": NOTED[language]})
    return messages


def recorded(data, name):
    with lzma.open(data / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line)["messages"] for line in lines]


class Filler:
    """Real turns, never the same twice in a row."""

    def __init__(self, conversations, unless=None):
        said = [{"role": m["role"], "content": m["content"]} for c in conversations for m in c]
        pairs = pairwise(said)
        self.turns = [(a, b) for a, b in pairs if (a["role"], b["role"]) == ("user", "assistant")]
        if unless:
            self.turns = [
                t for t in self.turns if not unless.search(t[0]["content"] + t[1]["content"])
            ]
        self.at = 0

    def __call__(self, count):
        self.at = (self.at + count) % (len(self.turns) - 200)
        return [message for turn in self.turns[self.at : self.at + count] for message in turn]


def written(language, filler, part):
    for lines in blocks(f"{part}-{language}.txt"):
        said = [line for line in lines if line[:2] not in ("+ ", "- ")]
        current = [line[2:] for line in lines if line.startswith("+ ")]
        stale = [line[2:].split(" > ") for line in lines if line.startswith("- ")]
        yield Case(conversation(said, language, filler), current, stale)


def airline(data):
    """The user's id and those of the reservations that were changed, if they were spoken of."""
    for run in recorded(data, "agent-runs"):
        spoken = " ".join(m["content"] or "" for m in run if m["role"] in ("user", "assistant"))
        calls = [call["function"] for m in run for call in m.get("tool_calls") or ()]
        used = [
            json.loads(call["arguments"])
            for call in calls
            if CHANGING.match(call["name"]) or call["name"] == "get_user_details"
        ]
        ids = {given.get(key) for given in used for key in ("user_id", "reservation_id")}
        if current := sorted(code for code in ids if code and code in spoken):
            yield Case(run[1:], current)


def venues(data):
    """The places that were recommended and that the user went on to ask about."""
    messages = recorded(data, "crosswoz")[0] + recorded(data, "crosswoz")[1]
    starts = [
        n for n, m in enumerate(messages) if m["role"] == "user" and m["content"][:2] == "你好"
    ]
    for start, end in pairwise(starts):
        said = [{"role": m["role"], "content": m["content"]} for m in messages[start:end]]
        current = [
            match[1]
            for reply, answer in zip(said[1::2], said[2::2], strict=False)
            if (match := RECOMMENDED.search(reply["content"]))
            and re.search("这家|这个|它|他家|该", answer["content"])
        ]
        if current:
            yield Case(said, current)


def prompt_after(messages, question, budget):
    session = Session(policy=Policy(window=budget, output_reserve=0))
    session.add(messages)
    return session, text_of(session.assemble(question))


def text_of(prompt):
    return "\n".join(message["content"] or "" for message in prompt.messages)


def score(cases, language, filler, misses):
    counts = Counter()
    for case in cases:
        _, prompt = prompt_after(case.messages + filler(60), QUESTIONS[language], 2000)
        lost = [text for text in case.current if not holds(prompt, text)]
        alone = [old for old, new in case.stale if holds(prompt, old) and not holds(prompt, new)]
        counts.update(current=len(case.current), lost=len(lost))
        counts.update(stale=len(case.stale), alone=len(alone))
        if misses and (lost or alone):
            print(f"    {case.messages[0]['content'][:50]!r}: lacks {lost}, stale {alone}")
    stale = f", stale alone {counts['alone']} of {counts['stale']}" if counts["stale"] else ""
    present = counts["current"] - counts["lost"]
    return f"present {present} of {counts['current']} ({present / counts['current']:.0%}){stale}"


def drafts(language, filler, part, misses):
    works = tomllib.loads((CASES / "drafts.toml").read_text("utf-8"))[language]
    messages, asks = [], []
    for work in works:
        versions = [work["turns"][n][1] for n in work["versions"]]
        asks += [(question, versions[number - 1]) for question, number in work[part]]
        for request, reply in work["turns"]:
            messages += [
                {"role": "user", "content": request},
                {"role": "assistant", "content": reply},
            ]
        messages += filler(5)
    session, _ = prompt_after(messages + filler(200), QUESTIONS[language], 4000)
    wrong = [q for q, text in asks if not holds(text_of(session.assemble(q)), text)]
    for question in wrong if misses else ():
        print(f"    {question!r}")
    return f"whole {len(asks) - len(wrong)} of {len(asks)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--part", choices=PARTS, default="held-back")
    parser.add_argument("--misses", action="store_true", help="list what went wrong")
    parser.add_argument("data", type=Path)
    given = parser.parse_args()
    part = PARTS[given.part]
    real = {"en": ("agent-runs", airline), "zh": ("crosswoz", venues)}
    for language, (source, cases) in real.items():
        turns = recorded(given.data, f"rules-{language}")[:12]
        filler = Filler(turns)
        for name, found, after in (
            ("written", written(language, filler, given.part), filler),
            (source, list(cases(given.data))[:RECORDED][part], Filler(turns, unless=SAME_BUSINESS)),
        ):
            print(f"{language} {name}: {score(found, language, after, given.misses)}")
        print(f"{language} drafts: {drafts(language, filler, given.part, given.misses)}")


if __name__ == "__main__":
    main()
