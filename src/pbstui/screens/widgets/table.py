"""A table whose cost does not grow with the rows that are off screen."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from rich.cells import set_cell_size
from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip

from pbstui.screens.widgets.lines import Scroller, notice, strip_of
from pbstui.screens.widgets.words import MUTED, Part, text

Row = TypeVar("Row")

_GUTTER = 2  # for the cursor's sign and the mark
_GAP = 2


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    width: int  # the least that it needs
    cell: Callable[[Row], Part]
    sort: Callable[[Row], Any] | None = None  # by default, the cell's text
    widest: int = 0  # it takes spare room up to this
    right: bool = False
    spare: int = 0  # where room is short, the columns with the highest number go first
    optional: bool = False  # shown only when it is chosen

    def sort_key(self, row: Row) -> Any:
        return self.sort(row) if self.sort else text(self.cell(row)).plain


class Rows(Protocol[Row]):
    def __len__(self) -> int: ...

    def __getitem__(self, position: int) -> Row: ...

    def key(self, row: Row) -> Hashable:
        """What stays the same when the row changes."""

    def position(self, row: Row) -> int | None:
        """Where the row with this one's key is now."""


class ListedRows(Generic[Row]):
    """Rows that are all in memory."""

    def __init__(self, rows: Sequence[Row], key: Callable[[Row], Hashable]) -> None:
        self._rows = rows
        self._key = key
        self._positions = {key(row): position for position, row in enumerate(rows)}

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: int) -> Row:
        return self._rows[position]

    def key(self, row: Row) -> Hashable:
        return self._key(row)

    def position(self, row: Row) -> int | None:
        return self._positions.get(self._key(row))


class CursorMoved(Message):
    """The user has moved the cursor of a table or a grid with the mouse."""


class Chosen(Message):
    """The user has double-clicked a row or a cell."""


class Table(Scroller, Generic[Row]):
    COMPONENT_CLASSES = {"table--cursor", "table--fresh"}  # noqa: RUF012

    class HeadingClicked(Message):
        def __init__(self, title: str) -> None:
            super().__init__()
            self.title = title

    def __init__(self, columns: Sequence[Column[Row]], *, headed: bool = True) -> None:
        super().__init__()
        self._top = int(headed)  # the lines above the first row
        self.columns = columns
        self.rows: Rows[Row] = ListedRows([], hash)
        self.cursor = 0
        self.current: Row | None = None
        self.empty: Sequence[Text] = ()  # what it says when it has no rows
        self.sorted_by: tuple[str, bool] = ("", False)  # a title, and whether downwards
        self.is_marked: Callable[[Row], bool] = lambda row: False
        self.is_fresh: Callable[[Row], bool] = lambda row: False
        self._shift = 0  # how far the cursor's row has moved since it was drawn
        self._layout: list[tuple[Column[Row], int]] = []
        self._drawn: dict[Hashable, tuple[Row, list[Segment]]] = {}

    @property
    def page(self) -> int:
        return max(self.size.height - self._top, 1)

    def show(self, rows: Rows[Row]) -> None:
        self.rows = rows
        self.follow_rows()
        self.set_line_count(len(rows) + self._top)
        self._scroll(self.scroll_offset.y + self._shift)
        self.refresh()

    def follow_rows(self) -> None:
        """Rows have moved. The cursor stays on its row, and that row on its line of the screen."""
        kept = None if self.current is None else self.rows.position(self.current)
        before = self.cursor
        self._place(before if kept is None else kept)
        self._shift += self.cursor - before

    def set_columns(self, columns: Sequence[Column[Row]]) -> None:
        self.columns = columns
        self._layout = _lay_out(columns, self.size.width - _GUTTER - 1)
        self.repaint()

    def repaint(self) -> None:
        """Draw even the rows that have not changed, as when time has passed."""
        self._drawn.clear()
        self.refresh()

    def go_to(self, position: int) -> None:
        before = self.cursor
        self._place(position)
        self.set_line_count(len(self.rows) + self._top)
        top = self.scroll_offset.y + self._shift
        self._scroll(min(max(top, self.cursor - self.page + 1), self.cursor))
        self.refresh_line(before + self._top)
        self.refresh_line(self.cursor + self._top)

    def step(self, lines: int) -> None:
        self.go_to(self.cursor + lines)

    def on_resize(self) -> None:
        self.set_columns(self.columns)
        self.go_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y < self._top:
            edge = _GUTTER
            for column, width in self._layout:
                if edge <= offset.x < (edge := edge + width + _GAP):
                    self.post_message(self.HeadingClicked(column.title))
        elif (position := self.scroll_offset.y + offset.y - self._top) < len(self.rows):
            self.go_to(position)
            self.post_message(Chosen() if event.chain == 2 else CursorMoved())

    def render_line(self, y: int) -> Strip:
        if not len(self.rows):
            return strip_of(notice(self.empty, y, self.size), self)
        style, segments = self.rich_style, []
        position = self.scroll_offset.y + y - self._top
        if y < self._top:
            segments = [Segment(" " * _GUTTER), *self._cells(self._heading)]
        elif position < len(self.rows):
            row = self.rows[position]
            at_cursor = position == self.cursor
            if at_cursor or self.is_fresh(row):
                part = "table--cursor" if at_cursor else "table--fresh"
                style = self.get_component_rich_style(part)
            signs = text(
                ("▌" if at_cursor else " ", "blue"),
                ("●" if self.is_marked(row) else " ", "magenta"),
            )
            segments = [*signs.render(self.app.console), *self._row(row)]
        return Strip(Segment.apply_style(segments, style)).adjust_cell_length(
            self.size.width, style
        )

    def _place(self, position: int) -> None:
        self.cursor = max(min(position, len(self.rows) - 1), 0)
        self.current = self.rows[self.cursor] if len(self.rows) else None

    def _scroll(self, top: int) -> None:
        self.scroll_target_y = self.scroll_y = max(top, 0)
        self._shift = 0

    def _heading(self, column: Column[Row]) -> Part:
        title, downwards = self.sorted_by
        if column.title == title:
            return title.upper() + "↑↓"[downwards], "bold blue"
        return column.title.upper(), f"bold {MUTED}"

    def _row(self, row: Row) -> list[Segment]:
        key = self.rows.key(row)
        if key not in self._drawn or self._drawn[key][0] is not row:
            if len(self._drawn) > 4 * self.page:
                self._drawn.clear()
            self._drawn[key] = row, self._cells(lambda column: column.cell(row))
        return self._drawn[key][1]

    def _cells(self, content: Callable[[Column[Row]], Part]) -> list[Segment]:
        console = self.app.console
        segments: list[Segment] = []
        for column, width in self._layout:
            part = content(column)
            cell = text(part[0], style=part[1]) if isinstance(part, tuple) else text(part)
            room = max(width - cell.cell_len, 0)
            if column.right:
                segments.append(Segment(" " * room))
            if cell.spans:
                cell.truncate(width, overflow="ellipsis")
                segments += cell.render(console)
            else:  # most cells have one style, and this is several times quicker
                plain = (
                    cell.plain
                    if cell.cell_len <= width
                    else set_cell_size(cell.plain, width - 1) + "…"
                )
                segments.append(
                    Segment(plain, console.get_style(cell.style) if cell.style else None)
                )
            segments.append(Segment(" " * (_GAP + (0 if column.right else room))))
        return segments


def _lay_out(columns: Sequence[Column[Row]], room: int) -> list[tuple[Column[Row], int]]:
    """The columns that fit, and their widths."""
    shown = list(columns)

    def left_over() -> int:
        return room + _GAP - sum(column.width + _GAP for column in shown)

    while left_over() < 0 and len(shown) > 1:
        shown.remove(max(reversed(shown), key=lambda column: column.spare))
    widths = [column.width for column in shown]
    extra = left_over()
    while extra > 0 and (
        growing := [n for n, column in enumerate(shown) if widths[n] < column.widest]
    ):
        for number in growing[:extra]:
            widths[number] += 1
        extra -= len(growing)
    return list(zip(shown, widths, strict=True))
