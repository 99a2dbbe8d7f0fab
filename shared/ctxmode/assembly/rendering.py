"""Showing text and tables to a person, in a terminal or a notebook."""

import re
from collections.abc import Collection, Sequence
from html import escape

Rows = Sequence[Sequence[str]]

UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""What a terminal would obey, what reorders the text around it, and what UTF-8 cannot encode."""


def printable(text: str) -> str:
    """The text with each unprintable character spelt out, as in a Python string."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 160) -> str:
    line = " ".join(text[: 8 * most].split())
    return printable(line if len(line) <= most else f"{line[: most - 1]}…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def text_table(rows: Rows, numbers: Collection[int] = ()) -> str:
    """Aligned columns. Those in `numbers` are aligned to the right."""
    from rich.cells import cell_len  # Here, so that a server never loads it.

    cells = [[printable(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if column in numbers else cell + gap

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in cells)


def html_table(rows: Rows, numbers: Collection[int] = ()) -> str:
    """The first row is the heading."""

    def line(tag: str, row: Sequence[str]) -> str:
        sides = ("right" if column in numbers else "left" for column in range(len(row)))
        cells = (
            f'<{tag} style="text-align:{side}">{escape(printable(cell))}</{tag}>'
            for side, cell in zip(sides, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows[1:])
    # The classes keep a notebook from reading "$5 or $6" as mathematics.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"
    )
