"""Have a real model answer questions from ctxmode's prompts and from plainer ones of the same size.

    python benchmarks/reader.py CASES --url http://127.0.0.1:8080/v1 --model NAME

CASES is a file for `ctxmode eval` whose probes have answers. Replies are scored by token F1.
A larger --questions keeps the smaller sample and adds to it, so cached replies are used again.
"""

import argparse
import calendar
import json
import random
import re
import string
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from chat_model import ChatModel, add_server_arguments
from langchain_core.messages import convert_to_openai_messages, trim_messages
from rich.progress import track

from ctxmode.evaluation import Contender, baselines, policy_contender, read_cases
from ctxmode.evaluation.measure import score
from ctxmode.policy import Policy
from ctxmode.tokens import PROMPT_OVERHEAD, counter_for

INSTRUCTION = "Reply with the answer alone, in one to five words. Do not write a sentence."
REPLY_TOKENS = 20
RESAMPLES = 10_000


def contenders(policy):
    counter = counter_for(policy)

    def size(messages):
        return PROMPT_OVERHEAD + sum(map(counter.message, convert_to_openai_messages(messages)))

    def trimmer(log):
        def ask(question):
            kept = trim_messages(
                [*log, {"role": "user", "content": question}],
                max_tokens=policy.budget,
                token_counter=size,
                start_on="human",
            )
            return convert_to_openai_messages(kept)

        return nullcontext(ask)

    def forgetful(log):
        return nullcontext(lambda question: [{"role": "user", "content": question}])

    return [
        policy_contender("ctxmode", policy),
        *(baseline for baseline in baselines(policy) if baseline.name == "BM25"),
        Contender("trim_messages", policy, trimmer),
        Contender("question only", policy, forgetful),
    ]


def sample(cases, size, seed):
    """Each case with its share of the questions. Together, they let a server reuse its prefix."""
    pool = [(n, probe) for n, case in enumerate(cases) for probe in case.probes if probe.answer]
    random.Random(seed).shuffle(pool)
    shares = ([probe for n, probe in pool[:size] if n == number] for number in range(len(cases)))
    return [(case, probes) for case, probes in zip(cases, shares, strict=True) if probes]


def prompts(contender, questions):
    for case, probes in questions:
        with contender.load(case.messages) as ask:
            for probe in probes:
                yield probe, ask(probe.question)


def instructed(prompt):
    """The instruction comes after assembly, so that it is no part of anyone's search query."""
    *history, last = prompt
    return [*history, {**last, "content": f"{last['content']}\n{INSTRUCTION}"}]


def token_f1(reply, answer):
    """SQuAD's measure: shared words, ignoring case, punctuation and articles."""

    def words(text):
        plain = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(?:a|an|the)\b", " ", plain).split())

    given, wanted = words(reply), words(answer)
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0


def dates_in_words(reply):
    """A model copies 2023-05-27 from its prompt, which shares no word with "27 May 2023"."""
    return re.sub(
        r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b",
        lambda date: f"{int(date[3])} {calendar.month_name[int(date[2])]} {date[1]}",
        reply,
    )


def answer_all(contender, questions, model):
    rows = []
    for probe, prompt in track(list(prompts(contender, questions)), contender.name):
        evidence, tokens, _ = score(prompt, probe, contender.policy)
        if tokens > contender.policy.budget:
            raise SystemExit(f"{contender.name} made a prompt of {tokens} tokens.")
        reply = model(instructed(prompt))
        rows.append(
            {
                "question": probe.question,
                "category": probe.category,
                "answer": probe.answer,
                "reply": reply,
                "f1": 100 * token_f1(reply, probe.answer),
                "f1_dates": 100 * token_f1(dates_in_words(reply), probe.answer),
                "evidence": 100 * evidence,
                "tokens": tokens,
            }
        )
    return rows


def with_interval(values, seed):
    """The mean and its 95% percentile bootstrap interval."""
    means = np.random.default_rng(seed).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{values.mean():.1f} ({low:.1f} to {high:.1f})"


def print_table(results, seed):
    def column(name, key):
        return np.array([row[key] for row in results[name]])

    first = next(iter(results))
    print(f"{len(results[first])} questions\n")
    print(f"| prompt | token F1 | {first}'s lead | F1, dates in words | evidence, % | tokens |")
    print("|---|---|---|---|---|---|")
    for name in results:
        f1 = column(name, "f1")
        cells = (
            name,
            with_interval(f1, seed),
            "" if name == first else with_interval(column(first, "f1") - f1, seed),
            with_interval(column(name, "f1_dates"), seed),
            f"{column(name, 'evidence').mean():.1f}",
            f"{column(name, 'tokens').mean():.0f}",
        )
        print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    add_server_arguments(parser)
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--budget", type=int, default=1000, help="in cl100k tokens")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", help="run this contender; may be repeated")
    parser.add_argument("--json", type=Path, help="write every reply and score here")
    arguments = parser.parse_args()

    policy = Policy(window=arguments.budget, output_reserve=0, tokenizer="cl100k_base")
    questions = sample(read_cases(arguments.cases), arguments.questions, arguments.seed)
    chosen = [c for c in contenders(policy) if not arguments.only or c.name in arguments.only]
    if not questions or not chosen:
        parser.error("no probe has an answer, or --only names no contender")
    model = ChatModel(arguments, REPLY_TOKENS)
    results = {contender.name: answer_all(contender, questions, model) for contender in chosen}
    print_table(results, arguments.seed)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
