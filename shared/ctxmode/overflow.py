"""Recognising a provider's answer that a prompt is too long, whichever client raised it."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Overflow(NamedTuple):
    """What the provider said. A number that it did not give is None."""

    window: int | None = None
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    """The room asked for the reply, where the provider counts it against the window."""


def _patterns(*wordings: str) -> tuple[re.Pattern[str], ...]:
    """In a wording, # stands for the number that is wanted."""
    number = r"(?<![\d,])(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?!\d)"
    return tuple(re.compile(wording.replace("#", number), re.IGNORECASE) for wording in wordings)


_SIGNS = _patterns(
    r"context[_ ]length[_ ]exceeded|exceeds the context window",  # OpenAI
    r"input tokens exceed the configured limit",  # OpenAI
    r"prompt is too long|exceed context limit",  # Anthropic
    r"input is too long for requested model",  # Bedrock
    r"input token count (?:\(\d+\) |is \d+ )?(?:exceeds the maximum|but model only)",  # Gemini
    r"too large for model with \d+ maximum context length",  # Mistral
    r"maximum context length is \d|context length is only \d",  # vLLM, OpenAI, DeepSeek
    r"longer than the (?:maximum model length|model\\?'s context length)",  # vLLM, SGLang
    r"exceed_context_size_error|exceeds the available context size",  # llama.cpp
    r"input length exceeds the context length|prompt too long; exceeded",  # Ollama
    r"range of input length should be",  # Qwen on DashScope
    r"maximum prompt length is \d",  # xAI
    r"exceeded model token limit",  # Kimi
    r"context window exceeds limit",  # MiniMax
    r"is greater than the context length|loaded with (?:a )?context length of only",  # LM Studio
    r"`inputs` (?:tokens \+ `max_new_tokens` must be <=|must have less than \d+ tokens)",  # TGI
    r"exceeds the model\\?'s maximum context length",  # SGLang
    r"tokens\) exceeds the maximum allowed length",  # SGLang
    r"prompt token count of \d+ exceeds the limit|model_max_prompt_tokens_exceeded",  # Copilot
    r"reduce the length of the messages",  # Groq
    r"request_too_large",  # Anthropic, for a request of too many bytes
)
_WINDOW = _patterns(
    r"\bn_ctx\W{1,5}#",
    r"(?:maximum context length is|context length is only|configured limit of) #",
    r"tokens > # maximum",
    r"context limit: \d+ \+ \d+ > #",
    r"(?:number of tokens allowed|only supports up to|maximum model length of) \(?#",
    r"model with # maximum context length",
    r"(?:available context size|model\\?'s context length) \(#",
    r"input length should be \[1, #",
    r"(?:maximum prompt length is|model token limit:|context length of(?: only)?) #",
    r"(?:`max_new_tokens` must be <=|`inputs` must have less than|exceeds the limit of) #",
    r"maximum allowed length \(#",
)
_PROMPT = _patterns(
    r"\bn_prompt_tokens\W{1,5}#",
    r"(?:messages resulted in|prompt is too long:|prompt contains|context limit:) # (?:tokens|\+)",
    r"# (?:input tokens|in the messages|in your prompt|of text input)",
    r"(?:input token count (?:\(|is )|prompt \(length )#",
    r"(?:request|input) \(# tokens\)",
    r"(?:request contains|keep the first) # tokens",
    r"(?:prompt token count of|Given:|n_keep:|input length \() ?#",
    r"# tokens from the input messages",
)
_PROMPT_EXTRA = _patterns(r"# (?:in the functions|of tool input)")
_OUTPUT = _patterns(
    r"# (?:output tokens|(?:in|for) the (?:completion|output))",
    r"context limit: \d+ \+ #",
    r"tokens\W{1,3}is too large: #",
    r"# (?:`max_new_tokens`|tokens for the completion)",
)

_CLASSES = frozenset({"ContextOverflowError", "ContextWindowExceededError"})
_RATE_LIMIT = re.compile(
    r"rate[_ ]?limit|tokens per (?:min|day)|throttl|too many tokens, please wait", re.IGNORECASE
)
_READ_CHARS = 4000
_MOST_CAUSES = 16


def overflow_of(error: BaseException) -> Overflow | None:
    """The overflow that an error reports, itself or through its causes; None for any other."""
    found, texts = False, []
    for cause in _causes(error):
        text = _text_of(cause)
        if (status := _status_of(cause)) == 429 or _RATE_LIMIT.search(text):
            # A limit on tokens a minute can be worded like an overflow, but waiting cures it.
            break
        texts.append(text)
        named = any(kind.__name__ in _CLASSES for kind in type(cause).__mro__)
        found = found or named or status == 413 or any(sign.search(text) for sign in _SIGNS)
    if not found:
        return None
    text = "\n".join(texts)
    prompt = _number(_PROMPT, text)
    return Overflow(
        window=_number(_WINDOW, text),
        prompt_tokens=prompt and prompt + (_number(_PROMPT_EXTRA, text) or 0),
        output_tokens=_number(_OUTPUT, text),
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those it was raised from.

    One that was merely being handled at the time is left out: a retry after an overflow may fail
    for a reason of its own.
    """
    waiting = [error]
    for _ in range(_MOST_CAUSES):
        if not waiting:
            return
        cause = waiting.pop(0)
        yield cause
        if isinstance(cause, BaseExceptionGroup):
            waiting.extend(cause.exceptions)
        if cause.__cause__:
            waiting.append(cause.__cause__)


def _status_of(error: BaseException) -> object:
    response = getattr(error, "response", None)
    return (
        getattr(error, "status_code", None)
        or getattr(response, "status_code", None)
        or getattr(error, "code", None)
    )


def _text_of(error: BaseException) -> str:
    try:
        answer = getattr(getattr(error, "response", None), "text", "")
    except RuntimeError:  # a streamed response that was never read
        answer = ""
    parts = (error, getattr(error, "code", ""), getattr(error, "body", ""), answer)
    # Servers written in Go escape ">" in JSON.
    return "\n".join(str(part)[:_READ_CHARS] for part in parts).replace("\\u003e", ">")


def _number(patterns: tuple[re.Pattern[str], ...], text: str) -> int | None:
    for pattern in patterns:
        if match := pattern.search(text):
            return int(match[1].replace(",", "")) or None
    return None
