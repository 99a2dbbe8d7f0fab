"""How much each kind of evidence counts. These are not settings: one set serves every log."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Signals:
    k1: float = 1.2
    b: float = 0.3
    character: float = 0.4
    name_word: float = 0.2
    previous: float = 0.5
    union: float = 0.5
    earlier: float = 0.4
    later: float = 0.3
    answer: float = 0.3
    two: float = 0.3
    two_later: float = 0.25
    far: float = 0.1
    additive: float = 0.3
    sitting: float = 0.2
    speaker: float = 1.0
    role: float = 0.5
    date: float = 0.5
    date_times: float = 0.5
    slack: float = 7
    first_person: float = 0.2
    time: float = 0.2
    when: float = 0.3
    asks: float = 0.0
    opening: float = 0.1
    cost: float = 0.3
    short: float = 30
    whole: float = 0.8
    vector: float = 0.2
    vector_floor: float = 0.0
    intent: float = 0.5
    feedback: float = 0.0
    fb_docs: float = 8
    fb_terms: float = 12
    power: float = 1.0
    base: float = 0.02
    seeds: float = 128
    novel: float = 0.0
    rare: float = 0.0
    lendp: float = 0.0


SIGNALS = Signals()
