"""The queues, and how many jobs are in each."""

from __future__ import annotations

from rich.text import Text

from pbstui.cluster.job import Status
from pbstui.screens.objects import ObjectsScreen, number_column, plain_column
from pbstui.screens.widgets.columns import Column
from pbstui.screens.widgets.words import MUTED, Part, text


class QueuesScreen(ObjectsScreen):
    KEYS = "queues"
    TAB, KIND = "Queues", "queue"
    USUAL = {"queue_type": "Execution", "enabled": "True", "started": "True"}  # noqa: RUF012
    POLL = 1

    def __init__(self) -> None:
        super().__init__(
            [
                plain_column("Queue", "name", 10, 20),
                _switch_column("Enabled", "enabled"),
                _switch_column("Started", "started"),
                number_column("Priority", "Priority", spare=1),
                *(_count_column(state) for state in ("Running", "Queued", "Held")),
                number_column("CPUs", "resources_assigned.ncpus", spare=2),
                plain_column("Comment", "comment", 10, 200, spare=3),
            ]
        )

    def remark(self) -> Text:
        return text(str((self.table.current or {}).get("comment", "")))

    async def do_enable(self) -> None:
        await self.flip("enabled", ("Enabled", "Disabled"))

    async def do_start(self) -> None:
        await self.flip("started", ("Started", "Stopped"))

    async def do_jobs(self) -> None:
        await self.shell.list_jobs(f"queue:{self.chosen()['name']}")


def _count_column(state: str) -> Column[Status]:
    def count(queue: Status) -> int:
        counts = dict(word.split(":") for word in queue.get("state_count", "").split())
        return int(counts.get(state, 0))

    return Column(
        state,
        len(state) + 1,
        lambda queue: f"{count(queue):,}" if count(queue) else ("·", MUTED),
        count,
        right=True,
    )


def _switch_column(title: str, attribute: str) -> Column[Status]:
    def cell(status: Status) -> Part:
        return ("✓ yes", "green") if status.get(attribute) == "True" else ("✗ no", "yellow")

    return Column(title, len(title) + 1, cell)
