"""Reading the structured forms that tools return: JSON, JSON Lines and Python's `repr`."""

import ast
import json
import re
from dataclasses import dataclass
from typing import Any

# Python's parser needs about a second and 200 MB for each megabyte.
_LONGEST_REPR = 500_000
# Python warns about an unknown escape, and `repr` never writes one.
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_REPR_ESCAPES = frozenset("\\'\"nrtxuU")


class Number(str):
    """A number as it was spelt, so that 19.90 and a 30-digit id come back the same."""


@dataclass(frozen=True, slots=True)
class Document:
    value: Any
    lines: bool = False
    """The value is a list that was written one item a line."""


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=str, strict=False)


def parse(text: str) -> Document | None:
    """The object or list that the text spells, if it spells one."""
    text = text.lstrip("\ufeff").strip()
    if not (text.startswith(("{", "[")) and text.endswith(("}", "]"))):
        return None
    for read in (_json, _json_lines, _python):
        try:
            return read(text)
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            continue
    return None


def _json(text: str) -> Document:
    return Document(_DECODER.decode(text))


def _json_lines(text: str) -> Document:
    return Document([_DECODER.decode(line) for line in text.split("\n") if line.strip()], True)


def _python(text: str) -> Document:
    if len(text) > _LONGEST_REPR or not _REPR_ESCAPES.issuperset(_ESCAPE.findall(text)):
        raise ValueError("not read as a repr")
    tree = ast.parse(text, mode="eval").body
    if not isinstance(tree, ast.Dict | ast.List):
        raise ValueError("neither a dict nor a list")
    return Document(_value(tree))


def _value(node: ast.expr | None) -> Any:
    match node:
        case None:
            raise ValueError("a dict is unpacked")
        case ast.Dict(keys, values):
            return {str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)}
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Constant(None | bool() | str() as value):
            return value
    spelling = ast.unparse(node)
    try:
        return _DECODER.decode(spelling)
    except ValueError:
        return spelling  # such as Decimal('1.50') or datetime.date(2025, 3, 1)


def spell(value: Any) -> str:
    """A value as compact JSON."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{spell(key)}:{spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(spell, value)) + "]"
    if isinstance(value, Number):
        return value
    # A lone surrogate goes back to the escape it was read from.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()


def write(document: Document) -> str:
    return "\n".join(map(spell, document.value)) if document.lines else spell(document.value)


def select(value: Any, paths: list[list[str]]) -> Any:
    """The parts of a value that the paths lead to, through lists. `*` stands for any key."""
    if [] in paths:
        return value
    if isinstance(value, list):
        return [select(item, paths) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        below = [path[1:] for path in paths if path[0] in (key, "*")]
        if below and ([] in below or isinstance(item, dict | list)):
            kept[key] = select(item, below)
    return kept
