"""Putting every probe to every contender."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean, median
from time import perf_counter
from typing import Any

from ctxmode.errors import BudgetError, InputError
from ctxmode.evaluation.cases import Case
from ctxmode.evaluation.contenders import Contender
from ctxmode.evaluation.measure import Score, score


@dataclass(frozen=True)
class Outcome:
    """How one probe went."""

    case: str
    question: str
    category: str | None
    recall: float
    """In percent."""
    tokens: int
    milliseconds: float
    failure: str | None


@dataclass(frozen=True)
class Result:
    """One contender's figures. Recall is in percent, and each probe counts the same."""

    name: str
    budget: int
    recall: float
    categories: dict[str, float]
    probes: int
    failures: dict[str, int]
    """How many prompts scored nothing whatever they held, by cause."""
    mean_tokens: float
    max_tokens: int
    median_milliseconds: float
    """To make one prompt."""
    seconds: float
    """To take in all the conversations and make all the prompts."""
    outcomes: list[Outcome] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return asdict(self)


def evaluate(
    cases: Sequence[Case],
    contenders: Sequence[Contender],
    progress: Callable[[], object] | None = None,
) -> list[Result]:
    """A result for each contender. `progress` is called after each probe of each contender."""
    if not any(case.probes for case in cases):
        raise InputError('There is nothing to measure: no case has "probes".')
    results = []
    for contender in contenders:
        outcomes, seconds = [], 0.0
        for case in cases:
            for outcome, taken in _outcomes(case, contender):
                outcomes.append(outcome)
                seconds += taken
                if progress:
                    progress()
        results.append(_result(contender, outcomes, seconds))
    return results


def _outcomes(case: Case, contender: Contender) -> Iterator[tuple[Outcome, float]]:
    """Each outcome, and the seconds spent for it. The first one's include loading."""
    if not case.probes:
        return
    started = perf_counter()
    with contender.load(case.messages) as ask:
        for probe in case.probes:
            asked = perf_counter()
            try:
                prompt = ask(probe.question)
            except BudgetError:
                prompt = None
            answered = perf_counter()
            recall, tokens, failure = (
                Score(0.0, 0, "over budget")
                if prompt is None
                else score(prompt, probe, contender.policy)
            )
            figures = (100 * recall, tokens, 1000 * (answered - asked), failure)
            yield Outcome(case.id, probe.question, probe.category, *figures), answered - started
            started = perf_counter()


def _result(contender: Contender, outcomes: list[Outcome], seconds: float) -> Result:
    by_category = defaultdict(list)
    for outcome in outcomes:
        if outcome.category is not None:
            by_category[outcome.category].append(outcome.recall)
    return Result(
        name=contender.name,
        budget=contender.policy.budget,
        recall=fmean(outcome.recall for outcome in outcomes),
        categories={name: fmean(by_category[name]) for name in sorted(by_category)},
        probes=len(outcomes),
        failures=dict(Counter(outcome.failure for outcome in outcomes if outcome.failure)),
        mean_tokens=fmean(outcome.tokens for outcome in outcomes),
        max_tokens=max(outcome.tokens for outcome in outcomes),
        median_milliseconds=median(outcome.milliseconds for outcome in outcomes),
        seconds=seconds,
        outcomes=outcomes,
    )
