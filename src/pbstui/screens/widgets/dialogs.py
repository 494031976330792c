"""Boxes over a screen: something to read, to confirm, or to pick from. Enter confirms them all."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.fuzzy import FuzzySearch

from pbstui.screens.widgets.columns import Column
from pbstui.screens.widgets.keyed import Field, Keyed, key_hints
from pbstui.screens.widgets.lines import Drawing, Pager, Panel, Scroller, advice
from pbstui.screens.widgets.table import Chosen, ListedRows, Table
from pbstui.screens.widgets.words import KEY, text


class Dialog(Keyed):
    def __init__(self, title: str, *hints: tuple[str, str]) -> None:
        super().__init__()
        self._title = title
        self._hints = hints

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = text(self._title)
            yield from self.contents()
            yield Panel(lambda _: [key_hints(self._hints)], id="buttons")

    async def press(self, key: str) -> None:
        if key in ("escape", "ctrl+c"):
            await self.close()
        elif key == "enter":
            await self.accept()
        else:
            await self.press_other(key)

    async def accept(self) -> None:
        await self.close()

    async def press_other(self, key: str) -> None:
        raise NotImplementedError


def _scrolled(scroller: Scroller, key: str) -> bool:
    steps = {"up": -1, "down": 1, "pageup": -scroller.page, "pagedown": scroller.page}
    scroller.step(steps.get(key, 0))
    return key in steps


class Notice(Dialog):
    def __init__(self, title: str, draw: Drawing, *hints: tuple[str, str]) -> None:
        super().__init__(title, *(hints or [("escape", "close")]))
        self._pager = Pager(draw, fit=True)

    def contents(self) -> ComposeResult:
        yield self._pager

    async def press_other(self, key: str) -> None:
        if key in ("q", "?"):
            await self.close()
        else:
            _scrolled(self._pager, {"j": "down", "k": "up", "space": "pagedown"}.get(key, key))


class Confirm(Notice):
    def __init__(
        self,
        question: str,
        draw: Drawing,
        verb: str,
        then: Callable[[], Awaitable[object]],
        *,
        dangerous: bool = False,
    ) -> None:
        super().__init__(question, draw, ("enter", verb), ("escape", "cancel"))
        self._then = then
        self.set_class(dangerous, "dangerous", update=False)

    async def accept(self) -> None:
        await self.close()
        await self._then()


class Choice(NamedTuple):
    label: str
    pick: Callable[[], Awaitable[object] | None]
    detail: Text = text()
    key: str = ""


class Picker(Dialog):
    """A list to choose from. Where it is long, typing narrows it."""

    def __init__(self, title: str, choices: Sequence[Choice], *hints: tuple[str, str]) -> None:
        super().__init__(title, *(hints or [("enter", "choose"), ("escape", "cancel")]))
        self.choices = choices
        self.field = Field(placeholder="Type to search")
        self.field.display = len(choices) > 6
        labels = max(len(choice.label) for choice in choices)
        columns = [Column[Choice]("", min(labels, 36), lambda choice: choice.label, widest=labels)]
        if any(choice.key for choice in choices):
            columns.append(Column("", 5, lambda choice: (choice.key, KEY)))
        columns.append(Column("", 8, lambda choice: choice.detail, widest=99))
        self.table = Table(columns, headed=False)
        self.table.empty = advice("Nothing matches")
        self.table.styles.height = min(len(choices), 14)
        self._query: str | None = None

    def contents(self) -> ComposeResult:
        yield self.field
        yield self.table

    def on_mount(self) -> None:
        self._narrow()
        if self.field.display:
            self.set_focus(self.field)

    def on_input_changed(self) -> None:
        self._narrow()

    def on_chosen(self, _: Chosen) -> None:
        self.app.simulate_key("enter")

    async def press_other(self, key: str) -> None:
        if not _scrolled(self.table, key) and self.field.display:
            await self.field.press(key)
            self._narrow()

    async def accept(self) -> None:
        if choice := self.table.current:
            await self.close()
            if outcome := choice.pick():
                await outcome

    def _narrow(self) -> None:
        query = self.field.value.strip().lower()
        if query == self._query:
            return
        self._query, search = query, FuzzySearch()

        def score(choice: Choice) -> float:
            label = choice.label.lower()
            if query in label or query in choice.detail.plain.lower():
                return 1000 + label.startswith(query) + (query in label) + (query == label)
            return search.match(query, label)[0]

        found = sorted(filter(score, self.choices), key=score, reverse=True)
        self.table.show(ListedRows(found, id))
        self.table.go_to(0)
        self.table.redraw()


class Checklist(Picker):
    """Things to switch on and off with Space. Each takes effect at once."""

    def __init__(self, title: str, choices: Sequence[Choice], is_on: Callable[[str], bool]) -> None:
        super().__init__(title, choices, ("space", "show or hide"), ("enter", "done"))
        self.field.display = False
        self.table.is_marked = lambda choice: is_on(choice.label)

    def on_chosen(self, event: Chosen) -> None:
        event.prevent_default()
        self.app.simulate_key("space")

    async def press_other(self, key: str) -> None:
        if key == "space" and self.table.current:
            self.table.current.pick()
        else:
            await super().press_other(key)

    async def accept(self) -> None:
        await self.close()
