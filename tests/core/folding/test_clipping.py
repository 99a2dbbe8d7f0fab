import random
import re

import pytest

from ctxmode.folding import clip
from tests.core.folding.counters import COUNTERS, by_bytes

LONG = "START " + " ".join(f"word{i}" for i in range(20_000)) + " END"


def test_text_that_fits_is_unchanged():
    assert clip("short", by_bytes("short"), by_bytes, "en") == "short"
    assert clip("a" + " " * 5000, 5, lambda text: len(text.split()), "en") == "a" + " " * 5000


def test_both_ends_stay_and_the_marker_is_right():
    clipped = clip(LONG, 1000, by_bytes, "en")
    head, size, tail = re.split(r"\n\[… ([\d,]+) characters left out …\]\n", clipped)
    assert head.startswith("START") and LONG.startswith(head)
    assert tail.endswith("END") and LONG.endswith(tail)
    assert len(head) + int(size.replace(",", "")) + len(tail) == len(LONG)
    assert 950 <= by_bytes(clipped) <= 1000


def test_the_marker_is_in_the_language():
    assert "省略" in clip("很长的一段话。" * 500, 100, by_bytes, "zh")


@pytest.mark.parametrize("count", COUNTERS)
def test_never_over_and_never_empty(count):
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(
            rng.choices(["word ", "中文", "👍🏽", "\n", "\0", "\ud800", "{x}", "7"], k=300)
        )
        tokens = rng.choice([1, 2, 3, 5, 8, 13, 40, 200])
        clipped = clip(text, tokens, count, rng.choice(["en", "zh"]))
        assert clipped and count(clipped) <= tokens


@pytest.mark.parametrize(
    "character", ["👨‍👩‍👧‍👦", "👍🏽", "🇩🇪", "e\u0301\u0323", "1\ufe0f\u20e3", "❤️"]
)
def test_a_character_is_never_split(character):
    for tokens in range(30, 70):
        head, _, tail = clip(character * 300, tokens, by_bytes, "en").split("\n")
        assert head and not head.replace(character, "") and not tail.replace(character, "")


def test_a_number_is_never_split():
    for tokens in range(30, 60):
        head, _, tail = clip("1234567 " * 300, tokens, by_bytes, "en").split("\n")
        assert set(f"{head} {tail}".split()) == {"1234567"}


@pytest.mark.parametrize("unit", [" ", "7", "a", '"', "字"])
def test_counting_is_bounded_by_the_tokens(unit):
    counted = []
    clip(unit * 4_000_000, 200, lambda text: counted.append(len(text)) or by_bytes(text), "en")
    assert sum(counted) < 20_000
