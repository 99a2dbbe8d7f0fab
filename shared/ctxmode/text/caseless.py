"""Testing a text for a pattern without regard to case."""

import re
from collections.abc import Callable

_CAPITAL = re.compile(r"\\.|\(\?P[<=]|([A-Z])")


def finder(pattern: re.Pattern[str]) -> Callable[[str], bool]:
    """Whether `pattern.search` finds anything.

    The engine tries a choice of words two or three times as fast when it need not ignore case.
    """
    if not pattern.flags & re.IGNORECASE or "(?-i:" in pattern.pattern:
        return lambda text: pattern.search(text) is not None
    source = _CAPITAL.sub(lambda match: match[1].lower() if match[1] else match[0], pattern.pattern)
    search = re.compile(source, pattern.flags & ~re.IGNORECASE).search
    return lambda text: search(text.lower()) is not None
