"""How much each kind of evidence counts. These are not settings: one set serves every log."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Signals:
    """Zero turns a signal off.

    The first three scale a keyword of the question. The others are added up, to the logarithm of the
    odds that a message is wanted. A match counts as its share of the best match in the log.
    """

    character: float = 0.4
    """One Chinese character, beside the pairs."""
    aside: float = 0.2
    """A word that names a speaker or a date: those have signals of their own."""
    previous: float = 0.5
    """A word of the turn before a follow-up."""

    match: float = 1.5
    """The message's best passage, by BM25."""
    exchange: float = 4.5
    """The keywords that it and the turns around it hold between them."""
    neighbours: float = 0.35
    """The match of each message within reach."""
    answer: float = 1.2
    """The match of the question that it answers."""
    link: float = 0.7
    """It shares rare words, such as a name, with the best matches."""
    meaning: float = 3.0
    """Its vector, and those of the turns around it."""
    date: float = 3.5
    speaker: float = 2.4
    role: float = 1.5
    intent: float = 1.5
    answer_type: float = 1.3
    """It has a time, when asked when; it has a figure, when asked how many."""
    specifics: float = 0.7
    """It has a name or a figure."""
    novelty: float = 0.4
    """It brings words that are new to the log."""
    opening: float = 0.8
    """It follows a pause."""
    length: float = 1.2
    """Against long messages, which hold many keywords by chance."""
    whole: float = 2.0
    """Against a long message's passages that are far from its match."""


SIGNALS = Signals()
