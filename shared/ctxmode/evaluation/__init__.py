"""Measuring how much of the evidence for a question a prompt holds."""

from ctxmode.evaluation.baselines import bm25_prompt, recent_prompt
from ctxmode.evaluation.cases import Case, Probe, read_cases
from ctxmode.evaluation.contenders import Contender, baselines, policy_contender
from ctxmode.evaluation.run import Result, evaluate

__all__ = [
    "Case",
    "Contender",
    "Probe",
    "Result",
    "baselines",
    "bm25_prompt",
    "evaluate",
    "policy_contender",
    "read_cases",
    "recent_prompt",
]
