"""Putting a session's contents, the styles and the scripts into one file."""

import base64
import hashlib
import os
from importlib.resources import files

import jinja2

from ctxmode.errors import InputError
from ctxmode.inspector.contents import contents_of
from ctxmode.session import Session

_SCRIPTS = ("elements.js", "chart.js", "prompt.js", "memory.js", "page.js")


def page_of(session: Session) -> str:
    """The HTML. Conversation text is only ever data in it, and the page can load nothing else."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    page = environment.from_string(_asset("page.html")).render(
        contents=contents_of(session),
        style=style,
        script=script,
        allowed=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
    )
    # A lone surrogate can only be inside the JSON, where this is its escape.
    return page.encode("utf-8", "backslashreplace").decode()


def write_page(session: Session, path: str | os.PathLike[str]) -> None:
    """A new file is readable by its owner only, as the store is."""
    page = page_of(session).encode()
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(page)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _asset(name: str) -> str:
    return (files("ctxmode.inspector") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
