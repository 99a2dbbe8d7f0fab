"""How much each kind of evidence counts. These are not settings: one set serves every log."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Signals:
    """Zero turns a signal off.

    The first five scale a keyword. The others add up to the logarithm of the odds that a message
    is wanted. A match counts as its share of the best match outside the prompt.
    """

    character: float = 0.4
    """One Chinese character, beside the pairs."""
    aside: float = 0.2
    """A speaker's name, or a word that is seldom the subject."""
    date_word: float = 0.6
    """A word of a date, which may be when something was said and not what."""
    previous: float = 0.5
    """A word of the turn before a follow-up."""
    neighbours: float = 1.0
    """A word of the turns around a message."""

    match: float = 1.5
    """The message's best passage, by BM25."""
    exchange: float = 5.0
    """The keywords that it and the turns around it hold between them."""
    link: float = 1.0
    """It shares rare words, such as a name, with the best matches."""
    meaning: float = 2.0
    """Its vector, and those of the turns around it."""
    date: float = 3.5
    speaker: float = 2.4
    role: float = 1.0
    intent: float = 1.5
    answer_type: float = 0.8
    """It has a time, when asked when; it has a figure, when asked how many."""
    specifics: float = 0.5
    """It has a name or a figure."""
    novelty: float = 0.5
    """It brings words that are new to the log."""
    length: float = 2.0
    """Against long messages, which hold many keywords by chance."""
    whole: float = 2.5
    """Against a long message's passages that are far from its match."""


SIGNALS = Signals()
