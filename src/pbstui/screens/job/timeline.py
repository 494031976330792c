"""A job's life: what happened to it, who did that and through what."""

from __future__ import annotations

from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from pbstui.cluster.job import Job
from pbstui.cluster.replies import Event
from pbstui.model.job_attributes import JOB
from pbstui.screens.actions import Action
from pbstui.screens.entries import shown
from pbstui.screens.job.phases import phase_chart, phases
from pbstui.screens.job.view import JobView
from pbstui.screens.jobs.forms import confirm_alter
from pbstui.screens.widgets.dialogs import Notice
from pbstui.screens.widgets.keyed import RefusedError
from pbstui.screens.widgets.lines import Panel, Scroller
from pbstui.screens.widgets.table import Column, ListedRows, Table
from pbstui.screens.widgets.words import (
    MUTED,
    Part,
    change,
    heading,
    moment,
    pairs,
    paragraphs,
    text,
)

_LOOKS = {
    "queued": ("○", "blue"),
    "altered": ("✎", "magenta"),
    "moved": ("→", "magenta"),
    "held": ("■", "yellow"),
    "released": ("□", "blue"),
    "started": ("▶", "green"),
    "start_failed": ("✗", "red"),
    "requeued": ("↺", "yellow"),
    "nodes_released": ("▼", "cyan"),
    "hook": ("»", "cyan"),
    "finished": ("●", ""),
    "undelivered": ("!", "red"),
    "aborted": ("✗", "red"),
    "deleted": ("–", "red"),
}


class Line(NamedTuple):
    """An event takes a line, and an alter one for each attribute."""

    serial: int
    part: int
    event: Event
    what: Text


def _what(event: Event) -> list[Text]:
    if event["kind"] != "altered":
        lines = event["text"].strip().splitlines() or [""]
        return [
            text(
                lines[-1] if lines[0].startswith("Traceback") else lines[0],
                (" …" * bool(lines[1:]), MUTED),
            )
        ]
    hooks = event["data"].get("hooks", {})
    return [
        text(
            name.removeprefix("Resource_List."),
            " ",
            change(shown(JOB, name, old), shown(JOB, name, new)),
            (f"  by hook {hooks[name]}", "cyan")
            if name in hooks and "hook" not in event["via"]
            else "",
        )
        for name, (old, new) in event["data"]["changes"].items()
    ]


def _author(event: Event) -> str:
    return " · ".join(filter(None, (event["who"].partition("@")[0], event["via"])))


def _kind(line: Line) -> Part:
    kind = line.event["kind"]
    sign, style = _LOOKS.get(kind, ("·", MUTED))
    word = {"nodes_released": "shrank", "start_failed": "no start", "phase_ended": "phase"}.get(
        kind, kind
    )
    return "" if line.part else (f"{sign} {word}", style)


class TimelineScreen(JobView):
    SCOPES = ("timeline", "job")
    NAME, ACTION = "Timeline", "job.timeline"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._events: list[Event] = []
        self.table = Table[Line](
            [
                Column("When", 8, self._when, widest=8),
                Column("Event", 11, _kind),
                Column("What", 32, lambda line: line.what, widest=120),
                Column(
                    "Who",
                    14,
                    lambda line: ("" if line.part else _author(line.event), MUTED),
                    widest=30,
                ),
            ]
        )

    @property
    def scroller(self) -> Scroller:
        return self.table

    def body(self) -> ComposeResult:
        with Vertical(classes="pane"):
            yield Panel(self._chart, id="chart", fit=True)
            yield self.table

    async def load(self) -> None:
        self._events = await self.cluster.history(self.job.id)

    def show(self) -> None:
        lines = [
            Line(serial, part, event, what)
            for serial, event in enumerate(self._events)
            for part, what in enumerate(_what(event))
        ]
        was_at_end = self.table.cursor >= len(self.table.rows) - 1
        self.table.empty = self.nothing("Nothing has happened to it yet")
        self.table.show(ListedRows(lines, lambda line: line[:2]))
        if was_at_end:
            self.table.go_to(len(lines))

    def remark(self) -> Text:
        line = self.table.current
        return (
            text(moment(line.event["time"]), "  ", _author(line.event), "  ", line.what)
            if line
            else text()
        )

    def is_useful(self, action: Action) -> bool:
        if action.id == "timeline.revert":
            line = self.table.current
            return bool(line and line.event["kind"] == "altered" and not self.job.is_finished)
        return super().is_useful(action)

    async def do_open(self) -> None:
        if not self.table.current:
            return
        event = self.table.current.event

        def draw(width: int) -> list[Text]:
            facts = [
                ("when", moment(event["time"])),
                ("who", event["who"]),
                ("through", event["via"]),
            ]
            lines = [*pairs(facts, width), text(), *paragraphs(event["text"], width)]
            if event["records"]:
                lines += [text(), heading("Accounting", width)]
                lines += paragraphs("\n".join(event["records"]), width, MUTED)
            return lines

        await self.shell.open(Notice(f"{event['job']}: {event['kind'].replace('_', ' ')}", draw))

    async def do_revert(self) -> None:
        line = self.table.current
        if line is None or line.event["kind"] != "altered":
            raise RefusedError("Move to an alter to revert it.")
        changes = line.event["data"]["changes"]
        # The history keeps only the names of variables, since their values can be secrets.
        values = {
            name: str("" if old is None else old)
            for name, (old, _) in changes.items()
            if name != "Variable_List"
        }
        if not values:
            raise RefusedError("The old values of variables are not kept.")
        await confirm_alter(self, [self.job.id], values, "Revert")

    def _when(self, line: Line) -> Part:
        when = moment(line.event["time"], self.cluster.now())
        return "" if line.part else (when if len(when) == 8 else when[5:10], MUTED)

    def _chart(self, width: int) -> list[Text]:
        rows = max(self.app.size.height // 4, 3)
        chart = phase_chart(phases(self._events), self.cluster.now(), width, rows)
        return [*chart, text()] if chart else []
