"""The numbers of a text, however they are spelt, so that 5000 is found in "5k" and in "五千"."""

import re
import unicodedata

from ctxmode.languages import load

_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1000, "k": 1000, "万": 10_000, "w": 10_000, "亿": 10**8}
_SPELLING = re.compile(r"(?<=\d)(?:,(?=\d{3})|(?:st|nd|rd|th)\b|[.:]00?(?!\d))")
_PART = re.compile(r"\d+(?:\.\d+)?|[a-z]+|[^\W_]")
_SCALED = re.compile(r"(\d{1,6}(?:\.\d{1,3})?) ?([千万亿]|[kw](?![a-z]))")
_CHINESE = re.compile(f"[{''.join(_DIGITS)}十百千万]{{1,12}}")
_AFTERNOON = re.compile(
    r"(?:下午|晚上?|傍晚) ?(\d\d?|[一二两三四五六七八九十]+)|(\d\d?)(?::\d\d)? ?p\.?m"
)


def parts(text: str) -> list[str]:
    """Numbers and words, so that $1,200.00 is found in "1200 dollars" and 50 is not in 500."""
    plain = _SPELLING.sub("", unicodedata.normalize("NFKC", text).casefold())
    return [part.lstrip("0") or "0" for part in _PART.findall(plain)]


def written_numbers(text: str) -> set[str]:
    """Those that stand in digits. 1.5万 counts as 15000."""
    scaled = _SCALED.sub(lambda m: f" {round(float(m[1]) * _UNITS[m[2]])} ", text.lower())
    return {part for part in parts(scaled) if part[0].isdigit() or part[0] == "."}


def meant_numbers(text: str) -> set[str]:
    """All that the text could be said to hold: in digits, in words, and as hours of 24."""
    text = text.lower()
    found = parts(text)
    words = load("en", "summary")["numbers"]
    numbers = {*(words.index(part) for part in found if part in words)}
    numbers.update(map(chinese_number, _CHINESE.findall(text)))
    hours = (match[1] or match[2] for match in _AFTERNOON.finditer(text))
    numbers.update(12 + (int(hour) if hour.isdigit() else chinese_number(hour)) for hour in hours)
    numbers.update([30] if "半" in text or "half" in found else [])
    digits = {part for part in found if part[0].isdigit() or part[0] == "."}
    return {*map(str, numbers), *digits, *written_numbers(text)}


def chinese_number(numeral: str) -> int:
    total = group = digit = 0
    unit = 1
    for character in numeral:
        if character in _DIGITS:
            digit = _DIGITS[character]
            unit = unit if digit else 1
        elif (unit := _UNITS[character]) >= 10_000:
            total, group, digit = (total + group + digit) * unit, 0, 0
        else:
            group, digit = group + (digit or 1) * unit, 0
    # 三千五 is 3,500: a last digit with no 零 before it takes the next unit down.
    return total + group + digit * max(unit // 10, 1)
