"""Labels, prompts and word lists: one folder a language, one TOML file a subject."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "zh")

HAN = re.compile(r"[\u3400-\u9fff]")
_KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_WORD = re.compile(r"[A-Za-z]+")


@cache
def load(language: str, subject: str) -> dict[str, Any]:
    """A subject's file, or the files in its folder with their tables merged."""
    folder = files(__name__) / language
    if not (folder / subject).is_dir():
        return tomllib.loads((folder / f"{subject}.toml").read_text("utf-8"))
    merged: dict[str, Any] = {}
    for part in sorted((folder / subject).iterdir(), key=lambda part: part.name):
        for name, table in tomllib.loads(part.read_text("utf-8")).items():
            merged.setdefault(name, {}).update(table)
    return merged


def possible_in(text: str) -> tuple[str, ...]:
    """The languages whose patterns are worth trying on a text."""
    return LANGUAGES[:1] if text.isascii() else LANGUAGES


def detect(text: str) -> str:
    """`zh` where Chinese outweighs the other words, otherwise `en`."""
    if text.isascii():
        return "en"
    others = len(_WORD.findall(text)) + 4 * len(_KANA_OR_HANGUL.findall(text))
    return "zh" if len(HAN.findall(text)) > others else "en"
