"""Form entries from the attribute tables, so that a new attribute appears by itself."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from functools import partial

from rich.text import Text

from pbstui.cluster.job import Status
from pbstui.commands.dates import parse_date
from pbstui.commands.job_request import RESOURCE, attributes_of
from pbstui.commands.options import UsageError
from pbstui.model.attributes import Attribute, Role, Table
from pbstui.model.place import parse_place
from pbstui.model.resources import Resources
from pbstui.model.select import parse_select
from pbstui.model.values import Kind
from pbstui.screens.widgets.form import Entry
from pbstui.screens.widgets.words import change, moment, text

_EXAMPLES = {
    Kind.BOOLEAN: "True or False",
    Kind.DURATION: "hh:mm:ss",
    Kind.TIME: "18:30 or 2030-12-24 18:30",
    Kind.STRING_ARRAY: "a,b",
}


def shown(table: Table, name: str, value: object) -> str:
    """A stored value as people read and type it."""
    is_time = name in table and table[name].kind is Kind.TIME
    return moment(int(str(value))) if is_time and value else "" if value is None else str(value)


def changes_from(table: Table, status: Status, values: Mapping[str, str]) -> list[Text]:
    return [
        text(name, "  ", change(shown(table, name, status.get(name)), shown(table, name, new)))
        for name, new in values.items()
    ]


def entry(table: Table, name: str, status: Status, resources: Resources) -> Entry:
    """The entry for an attribute, or for one resource of it."""
    attribute, _ = table.find(name)
    resource = resources.get(name.partition(".")[2]) if attribute.per_resource else None
    kind = resource.kind if resource else attribute.kind
    help = (resource.help or f"A resource of type {kind.value}") if resource else attribute.help

    def read(typed: str) -> str:
        if kind is Kind.TIME:
            typed = _seconds(typed)
        elif name == RESOURCE + "select":
            parse_select(typed, resources)
        elif name == RESOURCE + "place":
            parse_place(typed)
        table.parse(name, typed, resources)
        return typed

    example = " | ".join(attribute.choices) or _EXAMPLES.get(kind, "")
    return Entry(name, shown(table, name, status.get(name)), help, read, example)


def setting_entries(table: Table, status: Status, resources: Resources, role: Role) -> list[Entry]:
    """What a role may set on the server, a queue, a node, a resource or a hook."""
    entries = []
    for attribute in table.values():
        if attribute.setter > role:
            continue
        if not attribute.per_resource:
            entries.append(entry(table, attribute.name, status, resources))
            continue
        present = [name for name in status if name.startswith(attribute.name + ".")]
        entries += [entry(table, name, status, resources) for name in present]
        read = partial(_more_resources, table, attribute, resources)
        entries.append(Entry(f"{attribute.name} +", "", attribute.help, read, "name=value,…"))
    return entries


def _more_resources(
    table: Table, attribute: Attribute, resources: Resources, typed: str
) -> dict[str, str]:
    try:
        listed = dict(attributes_of("l", typed))
    except UsageError as error:
        raise ValueError(error.args[-1]) from None
    values = {f"{attribute.name}.{name.removeprefix(RESOURCE)}": listed[name] for name in listed}
    for name, value in values.items():
        table.parse(name, value, resources)
    return values


def _seconds(typed: str) -> str:
    """A time in PBS's spelling, or in that with dashes and colons."""
    with_seconds = re.sub(r"(\d\d:\d\d):(\d\d)$", r"\1.\2", re.sub(r"\b(\d):", r"0\1:", typed))
    return str(parse_date(re.sub(r"[-: ]", "", with_seconds), time.time()))
