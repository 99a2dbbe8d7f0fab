"""Turning the `tokenizer` setting into a function that counts any text."""

import logging
import re
from collections.abc import Callable, Mapping, Sized
from functools import cache, partial
from math import ceil, isfinite
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from ctxmode.errors import MissingExtraError, PolicyError
from ctxmode.messages import fingerprint

logger = logging.getLogger("ctxmode")

_PIECE = 4096
# Tokenizers split where a letter or digit meets one of these, so a cut here changes no count.
_BREAK = re.compile(r'(?<=[^\W_])[ \n",.，。]')
_CUT_TOKENS = 2
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokenizer(NamedTuple):
    name: str | None
    count: Callable[[str], int]
    exact: bool = True


def tokenizer_for(setting: str | Path | Callable[[str], Any] | None) -> Tokenizer:
    if setting is None:
        return _default()
    if callable(setting):
        return Tokenizer(None, partial(_ask, setting))
    if isinstance(setting, Path) or setting.lower().endswith(".json"):
        return _from_file(Path(setting).expanduser())
    return _named(setting)


@cache
def _default() -> Tokenizer:
    from ctxmode.tokens.vocabularies import local_encoding

    if encoding := local_encoding("o200k_base"):
        return _from_encoding(encoding.name, encoding.encode_ordinary)

    from ctxmode.tokens.estimate import ESTIMATE_NAME, estimate

    logger.warning(
        "Token counts are over-estimates, since no vocabulary is on disk. For exact counts set "
        'Policy(tokenizer="o200k_base"), which downloads one once, or give the path of your '
        "model's tokenizer.json."
    )
    return Tokenizer(ESTIMATE_NAME, estimate, exact=False)


def _named(name: str) -> Tokenizer:
    import tiktoken

    from ctxmode.tokens.vocabularies import local_encoding

    known = tiktoken.list_encoding_names()
    try:
        name = name if name in known else tiktoken.encoding_name_for_model(name)
    except KeyError:
        raise PolicyError(
            f"tokenizer: {name!r:.80} is not an OpenAI model or a tiktoken encoding "
            f"({', '.join(known)}). For another model, give the path of its tokenizer.json."
        ) from None
    try:
        encoding = local_encoding(name) or tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise PolicyError(
            f"tokenizer: the vocabulary of {name} is not on disk and could not be downloaded "
            f"({type(error).__name__}). Set TIKTOKEN_CACHE_DIR to a folder that holds it, or "
            "leave tokenizer unset to count without a connection."
        ) from error
    return _from_encoding(name, encoding.encode_ordinary)


def _from_encoding(name: str, encode: Callable[[str], Sized]) -> Tokenizer:
    return Tokenizer(name, partial(_in_pieces, encode))


def _from_file(path: Path) -> Tokenizer:
    try:
        import tokenizers
    except ImportError:
        raise MissingExtraError("A tokenizer.json file", "embeddings") from None

    try:
        source = path.read_text("utf-8-sig")
        model: Any = tokenizers.Tokenizer.from_str(source)
    except Exception as error:  # the library raises a bare Exception for a file it cannot read
        raise PolicyError(f"tokenizer: cannot read {path} as a tokenizer.json: {error}") from error
    model.truncation = model.padding = None
    run = partial(model.compile().encode, encode_special_tokens=True, add_special_tokens=False)

    def encode(text: str) -> Sized:
        ids: list[int] = run(_SURROGATE.sub("\ufffd", text)).ids
        return ids

    return _from_encoding(f"file-{fingerprint(source)}", encode)


def _in_pieces(encode: Callable[[str], Sized], text: str) -> int:
    """Tokenizers slow down or crash on a long run without a break, so none is given one."""
    tokens = start = 0
    while len(text) - start > 2 * _PIECE:
        found = _BREAK.search(text, start + _PIECE, start + 2 * _PIECE)
        end = found.start() if found else start + 2 * _PIECE
        tokens += len(encode(text[start:end])) + (0 if found else _CUT_TOKENS)
        start = end
    return tokens + len(encode(text[start:]))


def _ask(function: Callable[[str], Any], text: str) -> int:
    """Call a user's tokenizer, which may answer with a count or with the tokens."""
    try:
        answer = function(_SURROGATE.sub("\ufffd", text))
    except Exception as error:
        raise PolicyError(f"tokenizer: the function raised {error!r:.200}") from error
    if isinstance(answer, Mapping) and "input_ids" in answer:
        answer = answer["input_ids"]
    if isinstance(answer, Real) and isfinite(answer) and float(answer) >= 0:
        return ceil(float(answer))
    if isinstance(answer, Sized) and not isinstance(answer, str | Mapping):
        return len(answer)
    raise PolicyError(
        f"tokenizer: the function returned {answer!r:.60}; expected a count or a list of tokens."
    )
