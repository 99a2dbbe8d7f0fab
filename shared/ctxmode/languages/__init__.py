"""Labels, prompts and word lists: one folder a language, one TOML file a subject."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "zh")

_HAN = re.compile(r"[\u3400-\u9fff]")
_KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_WORD = re.compile(r"[A-Za-z]+")


@cache
def load(language: str, subject: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / language / f"{subject}.toml").read_text("utf-8"))


def detect(text: str) -> str:
    """`zh` where Chinese outweighs the other words, otherwise `en`."""
    if text.isascii():
        return "en"
    others = len(_WORD.findall(text)) + 4 * len(_KANA_OR_HANGUL.findall(text))
    return "zh" if len(_HAN.findall(text)) > others else "en"
