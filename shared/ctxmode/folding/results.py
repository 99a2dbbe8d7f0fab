"""What the model is shown of a tool's result: chosen fields, a reduction, or a stub."""

from ctxmode.folding.actions import Action
from ctxmode.folding.clipping import Counter, clip, fits, opening
from ctxmode.folding.documents import Document, parse, select, write
from ctxmode.folding.failures import failure_of
from ctxmode.folding.logs import reduce_log
from ctxmode.folding.outcomes import outcome_of
from ctxmode.folding.outline import outline
from ctxmode.languages import load
from ctxmode.policy import Policy

_STUB_CALL = 80


def reduce(text: str, tokens: int, count: Counter, language: str) -> str:
    """The text if it fits, or else as much of its structure as does."""
    if fits(text, tokens, count):
        return text
    if document := parse(text):
        reduced = outline(document, len(text), tokens, count, language)
    else:
        reduced = reduce_log(text, tokens, count, language)
    return reduced or clip(text, tokens, count, language)


def present(tool: str, text: str, policy: Policy) -> str:
    """A result with the policy's field list for its tool applied, and then its formatter."""
    if fields := policy.tool_fields.get(tool):
        text = _with_fields(text, fields)
    if formatter := policy.tool_formatters.get(tool):
        formatted: object = formatter(text)
        if not isinstance(formatted, str):
            raise TypeError(f"The formatter returned {type(formatted).__name__}, not text.")
        return formatted
    return text


def _with_fields(text: str, fields: list[str]) -> str:
    document = parse(text)
    if document is None or failure_of(text) is not None:
        return text
    try:
        kept = select(document.value, [field.split(".") for field in fields])
        # A result with none of the fields has another shape, and "{}" would hide what it says.
        empty = not (any(kept) if isinstance(kept, list) else kept)
        return text if empty else write(Document(kept, document.lines))
    except RecursionError:
        return text


def stub(action: Action, position: int, expander: str, language: str) -> str:
    """A line that stands for a result. `expander` is the agent's tool for reading it, if any."""
    labels = load(language, "folding")
    outcome = outcome_of(action)
    line: str = labels["stub"].format(
        call=opening(action.call, _STUB_CALL),
        outcome=labels["failed" if action.failure is not None else "gave"].format(outcome or "…"),
        size=len(action.result),
        where=labels["expand" if expander else "logged"].format(tool=expander, position=position),
    )
    return line
