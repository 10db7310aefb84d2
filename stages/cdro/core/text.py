"""Figures and columns as plain text."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Columns of plain text: the first `left` of them flush left, and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    flush = [str.ljust] * left + [str.rjust] * (len(widths) - left)
    padded = ([pad(c, w) for pad, c, w in zip(flush, row, widths, strict=False)] for row in rows)
    return "\n".join("   ".join(cells).rstrip() for cells in padded)


def counted(count: int, one: str, many: str = "") -> str:
    """The number, and the words that agree with it."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
