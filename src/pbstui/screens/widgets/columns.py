"""A table's columns, and how they share its width."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pbstui.screens.widgets.words import Part, text

Row = TypeVar("Row")

GAP = 2


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    width: int  # the least that it needs
    cell: Callable[[Row], Part]
    sort: Callable[[Row], Any] | None = None  # by default, the cell's text
    widest: int = 0  # its cells get spare room up to this
    whole: bool = False  # its cells are never cut
    right: bool = False
    spare: int = 0  # where room is short, the columns with the highest number go first
    optional: bool = False  # shown only when it is chosen

    def sort_key(self, row: Row) -> Any:
        return self.sort(row) if self.sort else text(self.cell(row)).plain


def lay_out(columns: Sequence[Column[Row]], longest: Sequence[int], room: int) -> dict[int, int]:
    """The widths of the columns that fit, by their number. `longest` is each one's longest cell."""
    widths = {
        number: max(column.width, longest[number] * column.whole)
        for number, column in enumerate(columns)
    }

    def left_over() -> int:
        return room + GAP - sum(width + GAP for width in widths.values())

    while left_over() < 0 and len(widths) > 1:
        del widths[max(reversed(widths), key=lambda number: columns[number].spare)]
    while (extra := left_over()) > 0:
        growing = [n for n in widths if widths[n] < min(columns[n].widest, longest[n])]
        if not growing:
            break
        for number in growing[:extra]:
            widths[number] += 1
    return widths
