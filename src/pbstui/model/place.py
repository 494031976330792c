"""The place statement: how a job's chunks are spread, and what it shares."""

from __future__ import annotations

from typing import NamedTuple

from pbstui.model.errors import Code, PbsError

ARRANGEMENTS = ("free", "pack", "scatter")
SHARINGS = ("shared", "excl", "exclhost")


class Place(NamedTuple):
    arrangement: str = "free"
    sharing: str = ""


def parse_place(text: str) -> Place:
    parts: dict[str, str] = {}
    for word in text.lower().split(":"):
        part = "arrangement" if word in ARRANGEMENTS else "sharing" if word in SHARINGS else ""
        if not part or part in parts:
            hint = (
                f"place takes one of {', '.join(ARRANGEMENTS)} and one of {', '.join(SHARINGS)},"
                " as in scatter:excl"
            )
            raise PbsError.about(Code.BAD_VALUE, "Resource_List.place", hint)
        parts[part] = word
    return Place(**parts)
