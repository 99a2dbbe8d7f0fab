"""Sentence boundaries in English and Chinese."""

import re

_BOUNDARY = re.compile(
    r"""
    [\n。！？；.!?]  # Taking the mark first lets the engine skip straight to it.
    (?:
        (?<=\n)
      | (?<=[。！？；])[。！？”’」』）]{0,4}
      | (?<=\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)(?<!\bProf\.)(?<!\.[A-Za-z]\.)
        (?<!^\d\.)(?<!^\d\d\.)(?<!\b[A-HJ-Z]\.)["'”’)\]]{0,3}(?=\s)
      | (?<=[!?])["'”’)\]]{0,3}(?=\s|[\u3400-\u9fff])
    )
    """,
    re.VERBOSE | re.MULTILINE,
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the white space around it."""
    spans, start = [], 0
    for end in [*(match.end() for match in _BOUNDARY.finditer(text)), len(text)]:
        piece = text[start:end]
        if stripped := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            spans.append((first, first + len(stripped)))
        start = end
    return spans


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]
