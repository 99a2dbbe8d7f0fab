"""Instructions and attributes set in the middle of long accounts.

Nearly every sentence of an account is nothing. Without these, the model would learn that whatever
stands among such sentences is nothing too.
"""

import numpy as np
from corpus import Message

from ctxmode.facts.lexicon import Words

# Tuned on the instructions in model-written project chats. For each account:
BETWEEN, RUN_ON = 2.0, 1.5


def asides(messages, seed=0):
    random = np.random.default_rng(seed)
    made = []
    for language in ("en", "zh"):
        own = [message for message in messages if message.writer.startswith(language)]
        accounts = [message for message in own if "accounts" in message.writer]
        kept = [
            message.sentences[0]
            for message in own
            if len(message.sentences) == 1 and set(message.sentences[0].label) <= set("LRPSCA")
        ]
        for number in range(int((BETWEEN + RUN_ON) * len(accounts))):
            told = accounts[random.integers(len(accounts))].sentences
            at, aside = random.integers(1, len(told)), kept[random.integers(len(kept))]
            if number >= BETWEEN * len(accounts):
                aside = _run_on(told[random.integers(len(told))], aside, language, random)
            made.append(Message("asides", 0, [told[at - 1], aside, told[at]]))
    return made


def _run_on(told, aside, language, random):
    if told.label != "N":
        return aside
    joint = [","] + [str(random.choice(["and", "but", "so"]))] * (language == "en")
    first, last = (told.words, aside.words)[:: 1 if random.random() < 0.7 else -1]
    named = [*first.named, *[False] * len(joint), *last.named]
    return aside._replace(words=Words([*first.words, *joint, *last.words], named))
