"""Trains the sentence model, or scores it on writers and voices that it has not seen.

python training/train.py            writes sentences.npz and accounts.npz in facts/model
python training/train.py --head     also writes head.npz, for the multilingual embedder
python training/train.py --scores   writes training/scores.md
"""

import argparse
from pathlib import Path

import fitting
import numpy as np
from corpus import KINDS, LETTERS, messages, targets, without_accounts

from ctxmode.embeddings import LocalEmbedder
from ctxmode.facts.classifier import HEAD_MODEL, Model, softmax

HERE = Path(__file__).parent
MODEL = HERE.parent / "shared/ctxmode/facts/model"
GROUPS = {"lasting": "LRPS", "conversation": "C", "once or nothing": "ONXF", "attribute": "A"}
FOLDS = 4
FOREIGN_REPEATS = 4
"""The head is for other languages, which are a small part of the data."""


def sentences_of(chosen):
    return [sentence for message in chosen for sentence in message.sentences]


def held_out_odds(every, held):
    model = Model(fitting.fit([message for message in every if not held(message)], 1))
    tested = list(filter(held, every))
    logits = np.vstack([model.logits([s.words for s in message.sentences]) for message in tested])
    return softmax(logits[:, :KINDS]), targets(sentences_of(tested))[:, :KINDS]


def row(name, odds, wanted):
    labelled = wanted.sum(axis=1) == 1
    odds, wanted = odds[labelled], wanted[labelled]
    members = [[LETTERS.index(letter) for letter in group] for group in GROUPS.values()]
    judged = np.array([odds[:, group].sum(axis=1) for group in members]).argmax(axis=0)
    cells = [(odds.argmax(axis=1) == wanted.argmax(axis=1)).mean()]
    cells += [(judged[wanted[:, group].any(axis=1)] == n).mean() for n, group in enumerate(members)]
    cells.append((judged[~wanted[:, members[0]].any(axis=1)] == 0).mean())
    return f"| {name} | {len(odds):,} | {' | '.join(f'{100 * cell:.0f}' for cell in cells)} |"


def scores(every):
    heads = ["held out", "sentences", "exact label", *GROUPS, "wrongly lasting"]
    lines = [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"]
    odds, wanted = held_out_odds(every, lambda message: message.voice % FOLDS == 1)
    writers = np.array([m.writer for m in every if m.voice % FOLDS == 1 for _ in m.sentences])
    for language in ("en", "zh"):
        mine = np.char.startswith(writers, language)
        lines.append(row(f"every fourth voice, {language}", odds[mine], wanted[mine]))
    for name in ("everyday", "work", "indirect|traditional"):
        names = tuple(name.split("|"))
        found = held_out_odds(every, lambda message, names=names: message.writer.endswith(names))
        lines.append(row(f"all of {' and '.join(f'`*-{part}`' for part in names)}", *found))
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--head", action="store_true")
    parser.add_argument("--scores", action="store_true")
    options, every = parser.parse_args(), without_accounts(messages())
    if options.scores:
        title = (
            "Written by `train.py --scores`. README.md explains the columns, which are in percent."
        )
        (HERE / "scores.md").write_text(f"{title}\n\n{scores(every)}\n")
        return
    np.savez_compressed(MODEL / "sentences.npz", **fitting.fit(every))
    np.savez_compressed(MODEL / "accounts.npz", **fitting.fit(messages()))
    if options.head:
        foreign = [message for message in every if message.writer == "other-languages"]
        sentences = sentences_of(every + foreign * FOREIGN_REPEATS)
        vectors = LocalEmbedder(HEAD_MODEL)([sentence.text for sentence in sentences])
        np.savez_compressed(MODEL / "head.npz", **fitting.fit_head(sentences, vectors))


if __name__ == "__main__":
    main()
