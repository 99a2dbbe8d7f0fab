"""The makers of prompts that an evaluation compares."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from ctxmode.evaluation.baselines import PlainLog
from ctxmode.messages import Message
from ctxmode.policy import Policy
from ctxmode.session import Session

Ask = Callable[[str], list[Message]]
"""From a question to its prompt."""


@dataclass(frozen=True)
class Contender:
    name: str
    policy: Policy
    """Its prompts are judged by this policy's budget and tokenizer."""
    load: Callable[[Sequence[Message]], AbstractContextManager[Ask]]
    """Takes in one conversation."""


def policy_contender(
    name: str, policy: Policy, *, llm: Any = None, embedder: Any = None
) -> Contender:
    """ctxmode under a policy, with a new session in memory for each conversation."""

    @contextmanager
    def load(messages: Sequence[Message]) -> Iterator[Ask]:
        with Session("evaluation", policy=policy, llm=llm, embedder=embedder) as session:
            session.add(list(messages))
            yield lambda question: session.assemble(question).messages

    return Contender(name, policy, load)


def baselines(policy: Policy) -> list[Contender]:
    """Recent turns only, and plain BM25, with the policy's budget and tokenizer."""
    return [
        Contender("recent turns", policy, lambda log: nullcontext(PlainLog(log, policy).recent)),
        Contender("BM25", policy, lambda log: nullcontext(PlainLog(log, policy).bm25)),
    ]
