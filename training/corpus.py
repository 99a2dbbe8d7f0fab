"""Reads the labelled messages in `data/`. README.md gives their format."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxmode.facts.classifier import SLOTS, Odds
from ctxmode.facts.lexicon import Words, lexicon
from ctxmode.text.utterance import utterance

LETTERS = "LRPSCONAXFGUQ"
"""In the order of `Odds`."""
KINDS = len(Odds._fields)
_LABELLED = re.compile(r"([A-Z]+)(?::(\w+))? (.+)")


class Sentence(NamedTuple):
    text: str
    words: Words
    label: str
    """Several letters where it is known only to be one of them."""
    slot: str


class Message(NamedTuple):
    writer: str
    voice: int
    sentences: list[Sentence]


def sentence_of(part):
    label, slot, text = _LABELLED.fullmatch(part.strip()).groups("")
    # The model is given a sentence with its quotations covered.
    text = utterance(text).own.strip() or text
    return Sentence(text, lexicon().split(text), label, slot)


def messages():
    found = []
    for path in sorted((Path(__file__).parent / "data").glob("*.txt")):
        voice = 0
        for line in path.read_text("utf-8").splitlines():
            if line.startswith("#"):
                voice += 1
            elif line.strip():
                found.append(Message(path.stem, voice, list(map(sentence_of, line.split(" ¦ ")))))
    return found


def without_accounts(messages):
    """For where so many sentences that hold nothing would drown the instructions."""
    return [message for message in messages if "accounts" not in message.writer]


def targets(sentences):
    """For each sentence, 1 at every kind and slot that it may be."""
    return np.array(
        [
            [*(letter in s.label for letter in LETTERS), *(slot == s.slot for slot in SLOTS)]
            for s in sentences
        ],
        np.float32,
    )
