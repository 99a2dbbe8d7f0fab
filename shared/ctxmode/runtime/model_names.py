"""A name for a model that is the same in every process, and differs between models."""

from functools import partial
from types import CodeType, FunctionType, MethodType

from ctxmode.messages import fingerprint

_DEPTH = 3


def name_of(model: object) -> str:
    """The name that it gives itself. A function gives none, so it goes by what it is made of."""
    if name := _own_name(model):
        return name
    kind = getattr(model, "__qualname__", type(model).__qualname__)
    return f"{kind}#{fingerprint(_described(model, _DEPTH))[:12]}"


def _own_name(model: object) -> str | None:
    names = (getattr(model, key, None) for key in ("model_name", "model", "name_or_path"))
    return next((name for name in names if isinstance(name, str)), None)


def _described(thing: object, depth: int) -> str:
    """Lists and dicts are passed over: in a closure they are caches or counters, and change."""
    if isinstance(thing, str | bytes | int | float | None):
        return repr(thing)[:200]
    if name := _own_name(thing):
        return name
    parts: list[object] = []
    if isinstance(thing, CodeType):
        parts = [*thing.co_consts, *thing.co_names, fingerprint(thing.co_code.hex())]
    elif isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__.get(name) for name in thing.__code__.co_names]
        parts = [thing.__code__, *(thing.__defaults__ or ()), *cells, *filter(_own_name, used)]
    elif isinstance(thing, MethodType):
        parts = [thing.__name__, thing.__self__]
    elif isinstance(thing, partial):
        parts = [thing.func, *thing.args, *thing.keywords.values()]
    elif isinstance(thing, tuple):
        parts = list(thing)
    else:
        parts = [
            value for value in getattr(thing, "__dict__", {}).values() if isinstance(value, str)
        ]
    inner = (_described(part, depth - 1) for part in parts if depth)
    return f"{type(thing).__qualname__}({','.join(inner)})"
