"""Copying one user's files and folders from one host to another, a chunk at a time."""

import posixpath
import secrets
from contextlib import suppress
from typing import Any, NamedTuple

from pbstui.agents.courier import CourierError, FileAccess
from pbstui.agents.courier_errands import Entry
from pbstui.engine.delivery import CHUNK


class End(NamedTuple):
    """One end of a transfer."""

    files: FileAccess
    user: str
    path: str
    folder: str = "~"  # where a relative path starts

    async def ask(self, op: str, below: str = "", **arguments: Any) -> dict[str, Any]:
        return await self.files.ask(self.user, {"op": op, "path": self.path + below, **arguments})

    async def entries(self) -> list[Entry]:
        entries = [Entry(*entry) for entry in (await self.ask("walk"))["entries"]]
        # A node may name only what lies inside the tree.
        if any(each.name[:1] not in "/" or ".." in each.name.split("/") for each in entries):
            raise CourierError(f"{self.path}: its listing leads out of it")
        return entries


async def resolve(source: End, target: End, merges: bool) -> list[tuple[str, str]]:
    """Each source's full path with its copy's, as `cp -r` would choose them.

    With `merges`, a folder does not go inside one of its own name, which an earlier copy made.
    """
    sources = await source.ask("find", folder=source.folder)
    there = await target.ask("look", folder=target.folder)
    has_many = sources["is_pattern"] and (len(sources["found"]) > 1 or there["kind"] == "missing")
    is_told_inside = has_many or target.path.endswith("/")
    place = _trimmed(there["path"])
    pairs = []
    for found in sources["found"]:
        path = _trimmed(found["path"])
        name = posixpath.basename(path)
        is_merged = merges and found["kind"] == "folder" and name == posixpath.basename(place)
        goes_inside = is_told_inside or (there["kind"] == "folder" and not is_merged)
        pairs.append(
            (path, f"{place}/{name}" if goes_inside and name not in (".", "..") else place)
        )
    return pairs


async def copy(source: End, target: End, draft: str, umask: int) -> None:
    """Copy all that can be copied, and then raise `CourierError` if anything could not."""
    entries = await source.entries()
    if entries[0].kind == "special":
        raise CourierError(f"{source.path}: it is neither a file nor a folder")
    failures = []
    for entry in entries:
        try:
            if entry.kind != "special":
                await _copy_entry(source, target, entry, draft, umask)
        except CourierError as error:
            if not entry.name or error.is_stall:
                raise
            failures.append(str(error))
    if failures:
        more = f" (and {len(failures) - 1} more)" if failures[1:] else ""
        raise CourierError(failures[0] + more)


async def remove_copies(local: End, stored: End, since: int) -> None:
    """Remove the local files that are newer than `since` and have a separate twin in storage."""
    entries = await local.entries()
    twins = {entry.name: entry for entry in await stored.entries()}
    spare = [
        entry
        for entry in entries
        if (twin := twins.get(entry.name))
        and entry.is_like(twin)
        and not entry.is_same_file(twin)
        and entry.changed >= since * 1_000_000_000
    ]
    # Not every shared file system shows the same inode numbers on two hosts.
    are_one = _are_one_folder if entries[0].kind == "folder" else share_a_folder
    if spare and not await are_one(local, stored):
        await local.ask("prune", entries=spare)


async def share_a_folder(first: End, second: End) -> bool:
    """Whether two paths, perhaps on two hosts, lie in the very same folder."""
    return await _are_one_folder(_parent(first), _parent(second))


async def _are_one_folder(first: End, second: End) -> bool:
    probe = f"/.pbs-probe.{secrets.token_hex(8)}"
    await first.ask("write", probe, offset=0, data="", umask=0o77)
    try:
        return bool((await second.ask("look", probe))["kind"] == "file")
    finally:
        await first.ask("remove", probe)


async def _copy_entry(source: End, target: End, entry: Entry, draft: str, umask: int) -> None:
    size = entry.size if entry.kind == "file" else 0
    try:
        for offset in range(0, size or 1, CHUNK):
            part = {"offset": offset, "data": ""}
            if wanted := min(CHUNK, size - offset):
                read = await source.ask("read", entry.name, offset=offset, size=wanted)
                if read["total"] != size:
                    raise CourierError(f"{source.path}{entry.name}: it changed while it was copied")
                part["data"] = read["data"]
            put = await target.ask("put", entry.name, entry=entry, draft=draft, umask=umask, **part)
            if put["done"]:
                return
    except Exception:
        with suppress(CourierError):
            await target.ask("discard", entry.name, draft=draft)
        raise


def _parent(end: End) -> End:
    return end._replace(path=posixpath.dirname(end.path))


def _trimmed(path: str) -> str:
    return path.rstrip("/") or "/."
