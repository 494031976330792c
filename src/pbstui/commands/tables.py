"""Tables of fixed columns. Scripts cut them by position, so every width is PBS's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pbstui.model.text import printable

Status = Mapping[str, Any]

NONE = "--"


def fit(value: object, width: int) -> str:
    """The value as text of at most that width. A star marks a cut."""
    text = printable(str(value))
    return text if len(text) <= width else text[: width - 1] + "*"


def row(widths: Sequence[int], *values: object) -> str:
    """Cells with a space between them. A negative width aligns left, as in printf."""
    return " ".join(
        [
            fit(value, -width).ljust(-width) if width < 0 else fit(value, width).rjust(width)
            for width, value in zip(widths, values)
        ]
    )


def rule(widths: Sequence[int]) -> str:
    return " ".join("-" * abs(width) for width in widths)
