"""What the model is shown of a tool's result: chosen fields, a reduction, or a stub."""

from itertools import chain

from ctxmode.folding.clipping import Counter, clip, fits, opening
from ctxmode.folding.documents import Document, parse, select, write
from ctxmode.folding.failures import failed
from ctxmode.folding.logs import reduce_log
from ctxmode.folding.outline import names_in, outline
from ctxmode.languages import load
from ctxmode.policy import Policy
from ctxmode.text.identifiers import identifiers

_STUB_TOKENS = 60
_STUB_NAMES = 6
_STUB_READS = 2000
_STUB_PARSES = 200_000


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
    if document is None or failed({"role": "tool", "content": text}):
        return text
    try:
        kept = select(document.value, [field.split(".") for field in fields])
        # A result with none of the fields has another shape, and "{}" would hide what it says.
        empty = not (any(kept) if isinstance(kept, list) else kept)
        return text if empty else write(Document(kept, document.lines))
    except RecursionError:
        return text


def stub(tool: str, text: str, position: int, count: Counter, language: str) -> str:
    """A line that stands for an old result and says how to get it back."""
    labels = load(language, "folding")

    def line(details: str) -> str:
        name = opening(tool, 64) or labels["tool"]
        return str(
            labels["stub"].format(tool=name, size=len(text), details=details, position=position)
        )

    best = line("")
    if fits(text, count(best), count):
        return text
    names = _key_names(text)
    choices = [
        labels["mentions"].format(values=", ".join(names[:n])) for n in range(len(names), 0, -1)
    ]
    choices += [labels["starts"].format(start=opening(text, keep)) for keep in (80, 40, 16)]
    best = next((x for x in map(line, choices) if count(x) <= _STUB_TOKENS), best)
    return text if fits(text, count(best), count) else best


def _key_names(text: str) -> list[str]:
    document = parse(text) if len(text) <= _STUB_PARSES else None
    read = identifiers(text[:_STUB_READS])
    whole = (each for each in read if each.end < _STUB_READS and each.kind != "time")
    found = (each.value for each in sorted(whole, key=lambda each: each.kind != "id"))
    names = chain(names_in(document.value) if document else (), found)
    return list(dict.fromkeys(" ".join(n.split()) for n in names if len(n) <= 48))[:_STUB_NAMES]
