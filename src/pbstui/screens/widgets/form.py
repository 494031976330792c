"""A form that is checked as it is typed, and shows what it would do."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll

from pbstui.model.errors import PbsError
from pbstui.screens.widgets.dialogs import Dialog
from pbstui.screens.widgets.keyed import REFUSALS, Field, explain
from pbstui.screens.widgets.lines import Panel
from pbstui.screens.widgets.words import FAINT, MUTED, text, wrapped

Values = dict[str, str]

_NOTE_LINES = 6
_MOVES = {"tab": 1, "down": 1, "shift+tab": -1, "up": -1, "pagedown": 8, "pageup": -8}


class Entry(NamedTuple):
    name: str
    initial: str = ""
    help: str = ""
    # What text that is not empty stands for. Raises `ValueError` or `PbsError` if it is wrong.
    read: Callable[[str], Mapping[str, str] | str] = str
    placeholder: str = ""


class Form(Dialog):
    """`preview` and `submit` get the entries that were changed, and may refuse them."""

    def __init__(
        self,
        title: str,
        verb: str,
        entries: Sequence[Entry],
        preview: Callable[[Values], Sequence[Text]],
        submit: Callable[[Values], Awaitable[None]],
        first: str = "",
    ) -> None:
        super().__init__(title, ("enter", verb), ("tab", "next"), ("escape", "cancel"))
        self._preview, self._submit = preview, submit
        self._entries = {Field(entry.initial, entry.placeholder): entry for entry in entries}
        self._first = first
        self._refusal = ""
        self._is_busy = False

    def contents(self) -> ComposeResult:
        labels = Panel(self._labels)
        labels.styles.width = max(len(_label(entry)) for entry in self._entries.values()) + 3
        with VerticalScroll(id="entries", can_focus=False), Horizontal() as rows:
            rows.styles.height = len(self._entries)
            yield labels
            yield Vertical(*self._entries)
        yield Panel(self._notes, id="notes")

    def on_mount(self) -> None:
        if not self._focus_on(self._first):
            self.set_focus(next(iter(self._entries)))

    def on_resize(self, event: events.Resize) -> None:
        room = max(event.size.height - _NOTE_LINES - 5, 1)
        self.query_one("#entries").styles.height = min(len(self._entries), room)

    def on_input_changed(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    async def press_other(self, key: str) -> None:
        fields = list(self._entries)
        field = self.focused if isinstance(self.focused, Field) else fields[0]
        if key in _MOVES:
            self.set_focus(fields[(fields.index(field) + _MOVES[key]) % len(fields)])
        else:
            self._refusal = ""
            await field.press(key)

    async def accept(self) -> None:
        values, faults = self._read()
        if faults:
            self.set_focus(next(iter(faults)))
        elif not self._is_busy:
            self._is_busy = True
            try:
                await self._submit(values)
            except REFUSALS as error:
                self._refusal = explain(error)
                self._focus_on(getattr(error, "subject", ""))
            finally:
                self._is_busy = False

    def _focus_on(self, name: str) -> bool:
        fields = [field for field, entry in self._entries.items() if entry.name == name]
        if fields:
            self.set_focus(fields[0])
        return bool(fields)

    def _is_changed(self, field: Field) -> bool:
        return field.value.strip() != text(self._entries[field].initial).plain.strip()

    def _read(self) -> tuple[Values, dict[Field, str]]:
        values: Values = {}
        faults: dict[Field, str] = {}
        for field, entry in self._entries.items():
            if self._is_changed(field):
                try:
                    meant = entry.read(typed) if (typed := field.value.strip()) else ""
                    values.update({entry.name: meant} if isinstance(meant, str) else meant)
                except (ValueError, PbsError) as error:
                    faults[field] = getattr(error, "hint", "") or str(error)
        return values, faults

    def _labels(self, _: int) -> list[Text]:
        faults, lines = self._read()[1], []
        for field, entry in self._entries.items():
            sign = "✗ " if field in faults else "• " if self._is_changed(field) else "  "
            style = "red" if field in faults else "bold" if field is self.focused else MUTED
            lines.append(text(sign + _label(entry), style=style))
        return lines

    def _notes(self, width: int) -> list[Text]:
        values, faults = self._read()
        focused = self._entries.get(self.focused) if isinstance(self.focused, Field) else None
        notes = [text(focused.help if focused else "", style=f"italic {MUTED}")]
        problems = [*faults.values(), *filter(None, [self._refusal])]
        notes += [text("✗ " + problem, style="red") for problem in problems] or self._preview(
            values
        )
        lines = [piece for note in notes for piece in wrapped(note, width)]
        if len(lines) > _NOTE_LINES:
            lines[_NOTE_LINES - 1 :] = [text("…", style=MUTED)]
        return [text("─" * width, style=FAINT), *lines]


def _label(entry: Entry) -> str:
    return entry.name.removeprefix("Resource_List.")
