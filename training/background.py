"""Made-up sentences that hold nothing to remember.

Nearly all real talk is of that kind, and far more varied than any written sample. Without these, a
sentence unlike all the training data gets whichever label one of its words suggests.
"""

import numpy as np
from corpus import Message, Sentence

from ctxmode.facts.lexicon import Words, lexicon

# Tuned on held-out voices, and on false rules in ordinary talk.
SWAPPED, SPLICED, RANDOM, SHUFFLED = 0.6, 0.4, 0.4, 0.05
"""The first three for each ordinary sentence, and the last for each sentence of any kind."""
_FREQUENT = 12_000
_FUNCTION_WORDS = 150
_NOT_WORDS = ("_", "0", ":", "(", "/", "qzx", "vrnk")


def is_chinese(word):
    return "\u4e00" <= word[0] <= "\u9fff"


def background(messages, seed=0):
    random = np.random.default_rng(seed)
    made = []
    for language in ("en", "zh"):
        every = [s for m in messages if m.writer.startswith(language) for s in m.sentences]
        every = [sentence for sentence in every if len(sentence.words.words) > 3]
        made += _for_language(every, language == "zh", random)
    return [Message("background", 0, [sentence]) for sentence in made]


def _for_language(every, chinese, random):
    def some(sentences, share):
        return [
            sentences[n] for n in random.integers(len(sentences), size=int(share * len(sentences)))
        ]

    def sentence(words):
        return Sentence("", Words(words, list(random.random(len(words)) < 0.1)), "N", "")

    ordinary = [s for s in every if s.label in ("N", "NF")]
    words, counts = np.unique([w for s in every for w in s.words.words], return_counts=True)
    frame = set(words[np.argsort(-counts, kind="stable")[:_FUNCTION_WORDS]])
    any_word = [w for w in lexicon().rows if is_chinese(w) == chinese and len(w) > 1][:_FREQUENT]
    topical = [w for s in every for w in s.words.words if w not in frame]

    def other_word():
        pool = (any_word, topical, _NOT_WORDS)[random.choice(3, p=(0.5, 0.4, 0.1))]
        return pool[random.integers(len(pool))]

    for old in some([s for s in every if s.label in ("N", "O", "NO", "NF")], SWAPPED):
        swapped = [
            w if w in frame or random.random() < 0.5 else other_word() for w in old.words.words
        ]
        yield old._replace(words=Words(swapped, old.words.named))
    for first, second in zip(some(ordinary, SPLICED), some(ordinary, SPLICED), strict=True):
        head, tail = first.words.words, second.words.words
        cut = random.integers(len(head) // 2, len(head) + 1)
        yield sentence([*head[:cut], *tail[random.integers(len(tail) // 2) :]])
    for old in some(ordinary, RANDOM):
        yield sentence([other_word() for _ in range(random.integers(1, 2 * len(old.words.words)))])
    for old in some(every, SHUFFLED):
        yield sentence([str(word) for word in random.permutation(old.words.words)])
