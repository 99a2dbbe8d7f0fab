"""Turn LoCoMo's original file into evaluation cases.

    python benchmarks/locomo_cases.py locomo10.json locomo.jsonl --first 5

LoCoMo (Maharana et al. 2024, github.com/snap-research/locomo) is licensed CC BY-NC 4.0, and so are
the cases made from it. Its fifth category is left out: those questions have no answer.
"""

import argparse
import json
import re
from datetime import datetime
from pathlib import Path

from ctxmode import InputError
from ctxmode.transcripts.files import read_documents

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def messages_by_id(conversation):
    """The first speaker is the user. A photo stands as its caption."""
    sittings = [key for key in conversation if re.fullmatch(r"session_\d+", key)]
    messages = {}
    for key in sorted(sittings, key=lambda key: int(key.removeprefix("session_"))):
        time = datetime.strptime(conversation[f"{key}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in conversation[key]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            messages[turn["dia_id"]] = {
                "role": "user" if turn["speaker"] == conversation["speaker_a"] else "assistant",
                "content": turn["text"].strip() + photo,
                "name": turn["speaker"],
                "created_at": time.isoformat(),
            }
    return messages


def case_of(sample):
    messages = messages_by_id(sample["conversation"])
    probes = []
    for item in sample["qa"]:
        # Some labels hold several ids in one string or a stray colon, and a few name no turn.
        ids = re.findall(r"D\d+:\d+", " ".join(item["evidence"]).replace("D:", "D"))
        evidence = [messages[turn]["content"] for turn in ids if turn in messages]
        if evidence and item["category"] in CATEGORIES:
            probes.append(
                {
                    "question": item["question"],
                    "evidence": evidence,
                    "answer": str(item["answer"]),
                    "category": CATEGORIES[item["category"]],
                }
            )
    return {"id": sample["sample_id"], "messages": list(messages.values()), "probes": probes}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="locomo10.json, which may be compressed")
    parser.add_argument("cases", type=Path, help="the JSON Lines file to write")
    parser.add_argument("--first", type=int, help="only this many conversations")
    options = parser.parse_args()
    try:
        samples = read_documents(options.source)[0].value
        cases = [case_of(sample) for sample in samples[: options.first]]
    except InputError as error:
        parser.error(str(error))
    except (LookupError, TypeError, ValueError) as error:
        parser.error(f"{options.source} is not in LoCoMo's format: {error!r}")
    lines = (json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
    options.cases.write_text("".join(lines), "utf-8")
    print(f"{len(cases)} cases, {sum(len(case['probes']) for case in cases)} probes")


if __name__ == "__main__":
    main()
