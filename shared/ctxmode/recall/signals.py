"""How much each kind of evidence counts. These are not settings: one set serves every log."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Signals:
    """Zero turns a signal off.

    The first six scale a keyword. The others add up to the logarithm of the odds that a message is
    wanted; a match counts as its share of the best. They are near the fit that
    benchmarks/recall_signals.py makes to LoCoMo, LongMemEval, CrossWOZ, PrefEval and the cases in
    benchmarks/written, and were adjusted on whole prompts. `intent` was not fitted.
    """

    character: float = 0.4
    """One Chinese character, beside the pairs."""
    aside: float = 0.2
    """A speaker's name, or a word that is seldom the subject."""
    date_word: float = 0.6
    """A word of a date, which may be when something was said and not what."""
    previous: float = 0.5
    """A word of the turn before a follow-up."""
    preamble: float = 0.6
    """A word of the sentences that lead up to a question."""
    related: float = 1.0
    """A word that is close in meaning to one of the question's."""

    match: float = 4.2
    """The message's best passage, by BM25."""
    exchange: float = 3.6
    """The question's own words that it and the turns around it hold between them."""
    sitting: float = 1.8
    """The best match among the messages written with no long pause between."""
    link: float = 1.0
    """It shares rare words, such as a name, with the best matches."""
    second_step: float = 0.03
    """The chance, apart from all the odds here, that such a message is the one wanted."""
    meaning: float = 2.0
    """Its vector, and those of the turns around it."""
    date: float = 3.1
    speaker: float = 2.9
    """The question names its speaker, or asks what "I" or "you" said."""
    personal: float = 1.8
    """The user speaks of themself in it, and the question is about them."""
    intent: float = 1.5
    answer_type: float = 1.8
    """It has a time, when asked when; it has a figure, when asked how many."""
    novelty: float = 0.6
    """It brings words that are new to the log."""
    length: float = 2.2
    """Against long replies and tool results, which hold many keywords by chance."""


SIGNALS = Signals()
