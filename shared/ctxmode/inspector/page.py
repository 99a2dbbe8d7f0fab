"""Putting a session's contents, the styles and the scripts into one file."""

import base64
import gzip
import hashlib
import json
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ctxmode.errors import InputError
from ctxmode.files import replacing
from ctxmode.inspector.contents import contents_of
from ctxmode.session import Session

_OWN_START = rb"<!doctype html>\s*<html.*?Content-Security-Policy.*?<title>[^<]* ctxmode</title>"
_SCRIPTS = ("elements", "place", "chart", "prompt", "transcript", "memory", "page")
_LARGEST_PLAIN = 1_000_000
"""In characters. A small page's text can be searched with any tool, and a large one's is packed."""


def page_of(session: Session) -> str:
    """The HTML. Conversation text is only ever data in it, and the page can load nothing else."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    contents = contents_of(session)
    page = environment.from_string(_asset("page.html")).render(
        name=session.id,
        user=session.user,
        parts=_packed([contents.session, *contents.groups]),
        style=style,
        script=script,
        allowed=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
    )
    # A lone surrogate can only be inside the JSON, where this is its escape.
    return page.encode("utf-8", "backslashreplace").decode()


def write_page(session: Session, path: str | os.PathLike[str]) -> None:
    """It is readable by its owner only, and replaces no file but an earlier report."""
    target = Path(path).expanduser().resolve()
    try:
        if target.exists() and not _is_replaceable(target):
            raise InputError(f"{path} holds something else than a report. Give another file.")
        with replacing(target) as file:
            file.write(page_of(session).encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _is_replaceable(target: Path) -> bool:
    if not target.is_file():
        return False
    with open(target, "rb") as file:
        start = file.read(4096)
    return not start or re.match(_OWN_START, start, re.DOTALL) is not None


def _packed(parts: list[dict[str, Any]]) -> list[dict[str, Any]] | list[str]:
    texts = [json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts]
    if sum(map(len, texts)) <= _LARGEST_PLAIN:
        return parts
    packed = (gzip.compress(text.encode("utf-8", "backslashreplace"), 6, mtime=0) for text in texts)
    return [base64.b64encode(data).decode() for data in packed]


def _asset(name: str) -> str:
    return (files("ctxmode.inspector") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
