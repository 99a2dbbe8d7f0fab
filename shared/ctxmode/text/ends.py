"""The two ends of a long text. People put their own words before or after what they paste."""

_BREAKS = (("\n", ". ", "。"), (" ", "，"))


def cut_points(text: str, size: int, head_share: float = 0.75) -> tuple[int, int]:
    """Where the head stops and the tail starts: between sentences or words, if any are near."""
    if len(text) <= size:
        return len(text), len(text)
    head = int(size * head_share)
    tail = len(text) - (size - head)
    stop, start = head, tail
    for marks in reversed(_BREAKS):
        if (last := max(text.rfind(mark, head // 2, head) for mark in marks)) >= 0:
            stop = last + 1
        places = (text.find(mark, tail, (tail + len(text)) // 2) for mark in marks)
        start = min((place + 1 for place in places if place >= 0), default=start)
    return stop, start


def ends(text: str, size: int, head_share: float = 0.75, gap: str = "\n") -> str:
    """At most `size` characters of a text, with `gap` in place of its middle."""
    stop, start = cut_points(text, size, head_share)
    return text if stop == start else f"{text[:stop].rstrip()}{gap}{text[start:].lstrip()}"
