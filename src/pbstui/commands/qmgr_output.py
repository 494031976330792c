"""What qmgr's `list` and `print` write."""

from __future__ import annotations

from collections.abc import Iterator

from pbstui.commands.qmgr_grammar import NO_EVENT, quoted
from pbstui.commands.tables import Status
from pbstui.model.settings import TABLES
from pbstui.model.text import printable
from pbstui.model.values import Kind, split_list

_MARGIN = 76


def listing(kind: str, status: Status) -> Iterator[str]:
    yield f"{kind.capitalize()} {printable(status['name'])}"
    for name, text in _attributes(kind, status):
        lead = f"    {name} = "
        yield lead + _folded(printable(text), len(lead))
    yield ""


def section(kind: str) -> list[str]:
    """The comment above the dump of all objects of a kind."""
    if kind == "server":
        return _comment("Set server attributes.")
    what = "attributes" if kind == "queue" else "properties"
    return _comment(f"Create {kind}s and set their {what}.")


def dump(kind: str, status: Status) -> Iterator[str]:
    """The directives that make the object again."""
    subject = "server" if kind == "server" else f"{kind} {status['name']}"
    if kind != "server":
        yield from _comment(f"Create and define {subject}")
        host = status.get("Mom", status["name"])
        yield f"create {subject}" + (f" Mom={host}" if host != status["name"] else "")
    for name, text in _attributes(kind, status):
        attribute = TABLES[kind].get(name)
        is_list = attribute and attribute.kind is Kind.STRING_ARRAY
        if name != "Mom":
            for index, item in enumerate(split_list(text) if is_list else [text]):
                yield printable(f"set {subject} {name} {'+=' if index else '='} {quoted(item)}")


def _attributes(kind: str, status: Status) -> Iterator[tuple[str, str]]:
    for name, value in status.items():
        if kind == "hook" and value in ("True", "False"):
            yield name, value.lower()
        elif (kind, name, value) == ("hook", "event", ""):
            yield name, NO_EVENT
        elif name != "name":
            yield name, str(value)


def _comment(text: str) -> list[str]:
    return ["#", f"# {text}", "#"]


def _folded(text: str, column: int) -> str:
    """Once a list reaches the margin, each further item gets a line."""
    first, *others = text.split(",")
    folded = first
    column += len(first) + 1
    for item in others:
        column += len(item) + 1
        folded += (",\n\t" if column >= _MARGIN else ",") + item
    return folded
