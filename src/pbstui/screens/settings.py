"""The screens for queues and resources."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from rich.text import Text

from pbstui.cluster import operations
from pbstui.cluster.job import Status
from pbstui.cluster.live import Changes
from pbstui.model.resources import BUILT_IN
from pbstui.screens.browser import Browser
from pbstui.screens.objects import (
    attribute_lines,
    confirm_removal,
    open_create_form,
    open_edit_form,
)
from pbstui.screens.widgets.columns import Column
from pbstui.screens.widgets.keyed import RefusedError
from pbstui.screens.widgets.words import MUTED, Part, pairs, text

_FLAGS = {
    "h": "asked for in a chunk",
    "n": "used up on each vnode",
    "f": "used up on the first vnode",
    "q": "counted on queue and server",
    "r": "set by operators",
    "i": "hidden from users",
}


def plain_column(
    title: str, attribute: str, width: int, widest: int = 0, spare: int = 0
) -> Column[Status]:
    return Column(
        title, width, lambda status: str(status.get(attribute, "")), widest=widest, spare=spare
    )


def number_column(title: str, attribute: str, spare: int = 0) -> Column[Status]:
    return Column(
        title,
        len(title) + 1,
        lambda status: str(status.get(attribute, "")),
        lambda status: status.get(attribute, 0),
        right=True,
        spare=spare,
    )


def switch_column(title: str, attribute: str) -> Column[Status]:
    def cell(status: Status) -> Part:
        return ("✓ yes", "green") if status.get(attribute) == "True" else ("✗ no", "yellow")

    return Column(title, len(title) + 1, cell)


class ObjectsScreen(Browser[Status]):
    """A list of what qmgr manages."""

    KIND: ClassVar[str]
    USUAL: ClassVar[Mapping[str, str]] = {}  # the values of a new one

    def __init__(self, columns: Sequence[Column[Status]]) -> None:
        super().__init__(columns, {"": lambda status: map(str, status.values())})
        self.statuses: list[Status] = []

    async def load(self) -> None:
        self.statuses = await self.cluster.settings(self.KIND)

    def changed(self, changes: Changes) -> None:
        if changes.settings:
            self.reload()

    def items(self) -> Iterable[Status]:
        return self.statuses

    def key(self, row: Status) -> str:
        return str(row["name"])

    def describe(self, row: Status, width: int) -> list[Text]:
        return attribute_lines(row, width)

    def when_empty(self) -> tuple[str, str]:
        return f"No {self.KIND}s", self.suggest("objects.create", "create one")

    async def do_create(self) -> None:
        await open_create_form(self, self.KIND, self.USUAL)

    async def do_edit(self) -> None:
        await open_edit_form(self, self.KIND, [self.chosen()])

    async def do_remove(self) -> None:
        status = self.chosen()
        await confirm_removal(self, self.KIND, [status["name"]], status.get("total_jobs", 0))

    async def flip(self, attribute: str, verbs: tuple[str, str]) -> None:
        """Turn a boolean over. The verbs say that it went on, and off."""
        status = self.chosen()
        is_on = status.get(attribute) == "True"
        change = operations.configure(self.KIND, status["name"], {attribute: str(not is_on)})
        await self.shell.perform(change, verbs[is_on])


class QueuesScreen(ObjectsScreen):
    KEYS = "queues"
    TAB, KIND = "Queues", "queue"
    USUAL = {"queue_type": "Execution", "enabled": "True", "started": "True"}  # noqa: RUF012
    POLL = 1

    def __init__(self) -> None:
        super().__init__(
            [
                plain_column("Queue", "name", 10, 20),
                switch_column("Enabled", "enabled"),
                switch_column("Started", "started"),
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


class ResourcesScreen(ObjectsScreen):
    KEYS = "resources"
    TAB, KIND = "Resources", "resource"
    USUAL = {"type": "long"}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__(
            [
                plain_column("Resource", "name", 14, 24),
                plain_column("Type", "type", 12),
                plain_column("Flags", "flag", 6),
                Column(
                    "Origin",
                    8,
                    lambda row: (
                        ("built in", MUTED) if row["name"] in BUILT_IN else ("custom", "cyan")
                    ),
                ),
                Column(
                    "Meaning",
                    20,
                    lambda row: (row.get("help") or _flag_words(row), MUTED),
                    widest=200,
                ),
            ]
        )

    def items(self) -> Iterable[Status]:
        yield from self.statuses
        for name, kind, flags, help in BUILT_IN.values():
            yield {"name": name, "type": kind.value, "flag": flags, "help": help}

    def describe(self, row: Status, width: int) -> list[Text]:
        rows = [
            ("type", row["type"]),
            ("flags", _flag_words(row)),
            ("meaning", row.get("help", "")),
        ]
        return pairs(rows, width)

    async def do_edit(self) -> None:
        self._require_custom()
        await super().do_edit()

    async def do_remove(self) -> None:
        self._require_custom()
        await super().do_remove()

    def _require_custom(self) -> None:
        if (name := self.chosen()["name"]) in BUILT_IN:
            raise RefusedError(f"{name} is built in, and cannot be changed.")


def _flag_words(resource: Status) -> str:
    return ", ".join(_FLAGS[flag] for flag in resource.get("flag", "") if flag in _FLAGS)
