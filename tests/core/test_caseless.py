import re

import pytest

from ctxmode.text.caseless import finder

TEXTS = ["I said NO.", "i said no", "Room B", "room b", "x 12", "A\nz", "ÉCOLE", "", "你好"]


@pytest.mark.parametrize(
    "source",
    [r"(?<!\bI) said", r"\D\s\d+\Z", r"(?P<word>No)\b", r"room (?-i:[A-Z])", r"^[X-Z]", "école|好"],
)
@pytest.mark.parametrize("flags", [0, re.IGNORECASE, re.IGNORECASE | re.MULTILINE])
def test_it_finds_what_the_pattern_does(source, flags):
    pattern = re.compile(source, flags)
    assert list(map(finder(pattern), TEXTS)) == [bool(pattern.search(text)) for text in TEXTS]
