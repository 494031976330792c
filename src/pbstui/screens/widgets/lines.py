"""Widgets that draw line by line, and only the lines that show."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from pbstui.screens.widgets.words import MUTED, text, wrapped

Drawing = Callable[[int], Sequence[Text]]  # lines for a width

_DIALOG_FRAME = 7  # lines around a document that has a dialog to itself
_titles: WeakKeyDictionary[Widget, Text] = WeakKeyDictionary()


def strip_of(line: Text, widget: Widget, base: Style | None = None) -> Strip:
    """A line as wide as the widget."""
    base = widget.rich_style + base
    segments = Segment.apply_style(text(line).render(widget.app.console), base)
    return Strip(segments).adjust_cell_length(widget.size.width, base)


def notice(message: Sequence[Text], y: int, size: Size) -> Text:
    """Line `y` of a message in the middle of an otherwise empty widget."""
    lines = [piece for line in message for piece in wrapped(line, size.width - 4)]
    row = y - max(size.height - len(lines), 0) // 3
    if not 0 <= row < len(lines):
        return text()
    return text(" " * ((size.width - lines[row].cell_len) // 2), lines[row])


def advice(headline: str, next_step: str = "") -> list[Text]:
    """What an empty screen says."""
    return [text(headline, style="bold"), text(), text(next_step, style=MUTED)]


def set_title(pane: Widget, title: Text) -> None:
    """Put a line in a pane's border. That repaints the pane, so it is done only on a change."""
    if _titles.get(pane) != title:
        pane.border_title = _titles[pane] = title


class Panel(Widget):
    """A few lines that do not scroll. With `fit`, it is as tall as they are."""

    def __init__(self, draw: Drawing, *, id: str | None = None, fit: bool = False) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._fit = fit
        self._lines: Sequence[Text] = ()

    def redraw(self) -> None:
        lines = self._draw(self.size.width or self.app.size.width)
        if self._fit and len(lines) != len(self._lines):
            self.styles.height = len(lines) + self.styles.gutter.height if lines else 0
        if lines != self._lines:
            self._lines = lines
            self.refresh()

    def on_mount(self) -> None:
        if self._fit:
            self.styles.height = 0
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        return strip_of(self._lines[y] if y < len(self._lines) else text(), self)


class Scroller(ScrollView, can_focus=False):
    """What the keys for moving act on."""

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def step(self, lines: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + lines, animate=False, immediate=True)

    def jump(self, to_end: bool) -> None:
        self.step(self.virtual_size.height * (1 if to_end else -1))

    def set_line_count(self, count: int) -> None:
        self.virtual_size = Size(0, count)


class Pager(Scroller):
    """A document that scrolls. With `fit`, it is as tall as the document and the screen allow."""

    def __init__(self, draw: Drawing, *, id: str | None = None, fit: bool = False) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._fit = fit
        self._lines: Sequence[Text] = ()

    def redraw(self) -> None:
        if self.size.width and (lines := self._draw(self.size.width - 1)) != self._lines:
            self._lines = lines
            self.set_line_count(len(lines))
            self.refresh()
        if self._fit:
            self.styles.height = max(min(len(self._lines), self.app.size.height - _DIALOG_FRAME), 1)

    def on_resize(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        return strip_of(self._lines[y] if y < len(self._lines) else text(), self)
