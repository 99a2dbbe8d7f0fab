"""Cases of two kinds that the public sets lack, written by a model for this project.

    python benchmarks/recall_written_cases.py FOLDER

`long-replies`: a project discussed over 90 turns, where the user's messages hold code and each
reply runs to several hundred tokens on the same few subjects. `household-zh`: short Chinese remarks
about the people in someone's life, asked about in other words.
"""

import json
import random
import sys
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

PARTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def message(role, text, turn):
    time = datetime(2025, 3, 3, 9) + timedelta(days=turn // 10 * 3, minutes=turn % 10 * 4)
    return {"role": role, "content": text, "created_at": time.isoformat()}


def code(draw, subject, functions):
    name = subject.replace(" ", "_")
    bodies = draw.sample(PARTS["code"], functions)
    return "```python\n" + "\n\n".join(body.replace("NAME", name) for body in bodies) + "\n```"


def reply(draw, subject):
    sections = [f"Certainly! Let's work through the {subject} step by step."]
    for number, advice in enumerate(draw.sample(PARTS["advice"], 6), 1):
        about = subject if number % 2 else draw.choice(PARTS["subjects"])
        heading, text = advice.replace("SUBJECT", about).split("|")
        sections += [f"### {number}. {heading}", text.replace("FIGURE", str(draw.randint(2, 900)))]
        if number % 3 == 0:
            sections.append(code(draw, about, 2))
    return "\n\n".join(sections)


def long_replies(seed):
    draw = random.Random(seed)
    told = [(probe, *line.split("|")) for probe in PARTS["technical"] for line in probe["told"]]
    routine = [
        (None, draw.choice(PARTS["subjects"]), draw.choice(PARTS["routine"])) for _ in range(60)
    ]
    turns = draw.sample(told + routine, len(told) + len(routine))
    messages, evidence = [], {}
    for turn, (probe, subject, text) in enumerate(turns):
        text = text.replace("SUBJECT", subject)
        if draw.random() < 0.6:
            text += (
                f"\n\n{code(draw, subject, draw.randint(1, 4))}\n\n{draw.choice(PARTS['closing'])}"
            )
        messages += [message("user", text, turn), message("assistant", reply(draw, subject), turn)]
        if probe:
            evidence.setdefault(probe["question"], []).append(text)
    probes = [
        {
            "question": one["question"],
            "evidence": evidence[one["question"]],
            "category": one["kind"],
        }
        for one in PARTS["technical"]
    ]
    return {"id": f"long-replies-{seed}", "messages": messages, "probes": probes}


def household(seed):
    draw, parts = random.Random(seed), PARTS["household"]
    traits, people = parts["traits"], list(zip(parts["relations"], parts["names"], strict=True))
    values = {name: draw.sample(trait["values"] * 3, len(people)) for name, trait in traits.items()}
    said, lines = {}, []
    for number, (relation, name) in enumerate(people):
        said[number, ""] = f"我的{relation}叫{name}。"
        for key, trait in traits.items():
            who = draw.choice([f"我的{relation}", f"我{relation}", name])
            said[number, key] = draw.choice(trait["said"]).format(who, values[key][number])
    remarks = [draw.choice(parts["times"]) + draw.choice(parts["remarks"]) for _ in range(350)]
    for turn, text in enumerate(draw.sample([*said.values(), *remarks], len(said) + len(remarks))):
        lines += [
            message("user", text, turn),
            message("assistant", draw.choice(parts["nods"]), turn),
        ]
    probes = []
    for number, (relation, name) in enumerate(people):
        key, known = draw.sample(sorted(traits), 2)
        asked, value = traits[key]["asked"], values[known][number]
        same = [said[n, known] for n in range(len(people)) if values[known][n] == value]
        both = [said[number, key], said[(number + 1) % len(people), key]]
        other = people[(number + 1) % len(people)][1]
        kinds = {
            "simple": (f"我{relation}的{asked}是什么？", both[:1]),
            "after chatter": (f"{draw.choice(parts['chatter'])}{name}的{asked}是什么？", both[:1]),
            "comparing": (f"{name}和{other}的{asked}一样吗？", both),
            "counting": (f"有几个人的{traits[known]['asked']}是{value}？", same),
        }
        if len(same) == 1:
            question = f"那个{traits[known]['asked']}是{value}的人，{asked}是什么？"
            kinds["two steps"] = (question, [*same, both[0]])
        probes += [
            {"question": q, "evidence": e, "category": kind} for kind, (q, e) in kinds.items()
        ]
    return {"id": f"household-zh-{seed}", "messages": lines, "probes": probes}


if __name__ == "__main__":
    for name, make in (("long-replies", long_replies), ("household-zh", household)):
        cases = (json.dumps(make(seed), ensure_ascii=False) + "\n" for seed in range(4))
        Path(sys.argv[1], f"{name}.jsonl").write_text("".join(cases), "utf-8")
