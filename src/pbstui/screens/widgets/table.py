"""A table whose cost does not grow with the rows that are off screen."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from pbstui.screens.widgets.columns import GAP, Column, lay_out
from pbstui.screens.widgets.lines import Scroller, notice, strip_of
from pbstui.screens.widgets.words import MUTED, Part, fitted, text

Row = TypeVar("Row")

_GUTTER = 3  # for the cursor's sign and the mark


class _Drawn(NamedTuple):
    row: object
    cells: list[Text]
    segments: list[Segment]  # empty until it is painted in the present layout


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
        self.rows: Rows[Row] = ListedRows([], hash)
        self.cursor = 0
        self.current: Row | None = None
        self.empty: Sequence[Text] = ()  # what it says when it has no rows
        self.sorted_by: tuple[str, bool] = ("", False)  # a title, and whether downwards
        self.is_marked: Callable[[Row], bool] = lambda row: False
        self.is_fresh: Callable[[Row], bool] = lambda row: False
        self._shift = 0  # how far the cursor's row has moved since it was drawn
        self._widths: dict[int, int] = {}
        self._drawn: dict[Hashable, _Drawn] = {}
        self.set_columns(columns)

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
        self._longest = [0] * len(columns)
        self._laid_out_for: tuple[int, list[int]] | None = None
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
        self.go_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        if offset.y < self._top:
            edge = _GUTTER
            for number, width in self._widths.items():
                if edge <= offset.x < (edge := edge + width + GAP):
                    self.post_message(self.HeadingClicked(self.columns[number].title))
        elif (position := self.scroll_offset.y + offset.y - self._top) < len(self.rows):
            self.go_to(position)
            self.post_message(Chosen() if event.chain == 2 else CursorMoved())

    def render_lines(self, crop: Region) -> list[Strip]:
        self._fit_columns()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if not len(self.rows):
            return strip_of(notice(self.empty, y, self.size), self)
        style, segments = self.rich_style, []
        position = self.scroll_offset.y + y - self._top
        if y < self._top:
            headings = [_as_text(self._heading(column)) for column in self.columns]
            segments = [Segment(" " * _GUTTER), *self._segments(headings)]
        elif position < len(self.rows):
            row = self.rows[position]
            at_cursor = position == self.cursor
            if at_cursor or self.is_fresh(row):
                part = "table--cursor" if at_cursor else "table--fresh"
                style = self.get_component_rich_style(part)
            signs = text(
                ("▌" if at_cursor else " ", "blue"),
                ("●" if self.is_marked(row) else " ", "magenta"),
                " ",
            )
            drawn = self._drawn_row(row)
            if not drawn.segments:
                drawn.segments.extend(self._segments(drawn.cells))
            segments = [*signs.render(self.app.console), *drawn.segments]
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
        if title and column.title == title:
            return title.upper() + "↑↓"[downwards], "bold blue"
        return column.title.upper(), f"bold {MUTED}"

    def _drawn_row(self, row: Row) -> _Drawn:
        key = self.rows.key(row)
        if key not in self._drawn or self._drawn[key].row is not row:
            self._drawn[key] = _Drawn(row, [_as_text(each.cell(row)) for each in self.columns], [])
        return self._drawn[key]

    def _fit_columns(self) -> None:
        """Make room for the cells that show. No column shrinks again, so the table stays calm."""
        if len(self._drawn) > 4 * self.page:
            self._drawn.clear()
        top = self.scroll_offset.y
        for position in range(top, min(top + self.page, len(self.rows))):
            drawn = self._drawn_row(self.rows[position])
            if not drawn.segments:
                self._longest = [
                    max(n, cell.cell_len)
                    for n, cell in zip(self._longest, drawn.cells, strict=True)
                ]
        needs = self.size.width - _GUTTER - 1, self._longest
        if needs != self._laid_out_for:
            self._laid_out_for, self._widths = needs, lay_out(self.columns, self._longest, needs[0])
            for drawn in self._drawn.values():
                drawn.segments.clear()
            self.refresh()

    def _segments(self, cells: Sequence[Text]) -> list[Segment]:
        console = self.app.console
        segments: list[Segment] = []
        for number, width in self._widths.items():
            cell = cells[number]
            room = width - cell.cell_len
            if room < 0:
                cell, room = fitted(cell, width), 0
            before = room if self.columns[number].right else 0
            segments += [Segment(" " * before)] if before else []
            if cell.spans:
                segments += text(cell).render(console)
            else:  # most cells have one style, and this is several times quicker
                segments.append(
                    Segment(cell.plain, console.get_style(cell.style) if cell.style else None)
                )
            segments.append(Segment(" " * (GAP + room - before)))
        return segments


def _as_text(part: Part) -> Text:
    if isinstance(part, tuple):
        return text(part[0], style=part[1])
    return part if isinstance(part, Text) else text(part)
