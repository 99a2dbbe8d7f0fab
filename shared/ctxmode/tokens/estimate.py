"""Counting without a vocabulary."""

import re

ESTIMATE_NAME = "estimate-0"
_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,5}|[0-9]{1,3}| {1,16}|[\x00-\x7f]")


def estimate(text: str) -> int:
    wide = len(text.encode("utf-8", "surrogatepass")) - len(text.encode("ascii", "ignore"))
    return len(_PIECE.findall(text)) + (wide + 1) // 2
