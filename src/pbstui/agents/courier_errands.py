"""What a courier's worker can do with files. Doing any of it twice is the same as doing it once."""

from __future__ import annotations

import base64
import contextlib
import errno
import glob
import os
import stat
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

MAX_ENTRIES = 100_000  # in one folder's tree, or matching one pattern
# Never wait for the other end of a FIFO, and never take on a terminal.
_CAREFULLY = os.O_NONBLOCK | os.O_NOCTTY

Reply = dict[str, Any]
FileKind = Literal["file", "folder", "link", "special", "missing"]
_KINDS: dict[int, FileKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class Entry(NamedTuple):
    name: str  # what follows the tree's path: empty for the top, or else from a slash on
    kind: FileKind
    mode: int
    size: int
    modified: int  # in nanoseconds
    changed: int
    inode: int
    link: str

    def is_same_file(self, other: Entry) -> bool:
        """As two hosts see it on a shared file system. Inode numbers alone recur on other disks."""
        return (self.inode, self.changed) == (other.inode, other.changed)

    def is_like(self, other: Entry) -> bool:
        if self.kind == "file":
            return (other.kind, other.size, other.modified) == ("file", self.size, self.modified)
        return (other.kind, other.link) == (self.kind, self.link)


def write(path: str, offset: int, data: str, umask: int) -> Reply:
    flags = os.O_WRONLY | os.O_CREAT | _CAREFULLY | (0 if offset else os.O_TRUNC)
    descriptor = os.open(path, flags, 0o666 & ~umask)
    if not data:
        os.close(descriptor)
        return {}
    with open(descriptor, "wb") as file:
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode):
            os.set_blocking(file.fileno(), True)
            file.write(base64.b64decode(data))
        else:
            file.seek(min(offset, found.st_size))
            file.write(base64.b64decode(data))
            file.flush()
            os.fsync(file.fileno())  # the node's copy is deleted next
    return {}


def read(path: str, offset: int, size: int) -> Reply:
    descriptor = os.open(path, os.O_RDONLY | _CAREFULLY)
    try:
        total = os.fstat(descriptor).st_size  # 0 for a device or a FIFO, which is never read
        start = max(0, total + offset) if offset < 0 else offset
        size = min(size, total - start)
        data = os.pread(descriptor, size, start) if size > 0 else b""
    finally:
        os.close(descriptor)
    return {"data": base64.b64encode(data).decode(), "total": total}


def look(path: str, folder: str = "~") -> Reply:
    """The path in full, and the kind of file that it leads to."""
    path = os.path.join(os.path.expanduser(folder), os.path.expanduser(path))
    try:
        return {"path": path, "kind": _entry(path, "").kind}
    except FileNotFoundError:
        return {"path": path, "kind": "missing"}


def find(path: str, folder: str) -> Reply:
    """The file of this name, or failing that all that match it as a shell's pattern."""
    named = look(path, folder)
    if named["kind"] != "missing":
        return {"found": [named], "is_pattern": False}
    matches = glob.glob(look(path, glob.escape(os.path.expanduser(folder)))["path"])
    if not matches:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), named["path"])
    _check_count(matches)
    return {"found": [look(match) for match in sorted(matches)], "is_pattern": True}


def walk(path: str) -> Reply:
    """A file, or a folder and all below it with each folder before what it holds."""
    entries = [_entry(path, "")]
    for entry in entries:
        if entry.kind == "folder":
            for name in sorted(os.listdir(path + entry.name)):
                with contextlib.suppress(FileNotFoundError):
                    entries.append(_entry(path, f"{entry.name}/{name}"))
            _check_count(entries)
    return {"entries": entries}


def put(path: str, entry: list[Any], draft: str, offset: int, data: str, umask: int) -> Reply:
    """Make a copy of an entry. A file grows under the name `draft`, and is renamed once whole."""
    source = Entry(*entry)
    if not offset and not source.name:
        _make_folders(os.path.dirname(path), umask)
    if source.kind == "folder":
        os.makedirs(path, source.mode | stat.S_IRWXU, exist_ok=True)
    elif source.kind == "link":
        if not (os.path.islink(path) and os.readlink(path) == source.link):
            remove(path)
            os.symlink(source.link, path)
    else:
        return {"done": _put_file(os.path.realpath(path), source, draft, offset, data)}
    return {"done": True}


def discard(path: str, draft: str) -> Reply:
    """Remove what an unfinished `put` has left."""
    return remove(f"{os.path.dirname(os.path.realpath(path))}/{draft}")


def remove(path: str) -> Reply:
    """Remove a file or a link. A device, such as /dev/null, stays."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFREG, stat.S_IFLNK):
            os.unlink(path)
    return {}


def prune(path: str, entries: list[list[Any]]) -> Reply:
    """Remove those of a tree's entries that have not changed, and its folders if they are empty."""
    for entry in reversed([Entry(*each) for each in entries]):
        with contextlib.suppress(OSError):
            if entry.kind == "folder":
                os.rmdir(path + entry.name)
            elif entry == _entry(path, entry.name):
                os.unlink(path + entry.name)
    return {}


ERRANDS: dict[str, Callable[..., Reply]] = {
    errand.__name__: errand
    for errand in (write, read, look, find, walk, put, discard, remove, prune)
}


def _entry(top: str, name: str) -> Entry:
    """Only the top of a tree is followed, if it is a link."""
    found = os.stat(top + name, follow_symlinks=not name)
    kind = _KINDS.get(stat.S_IFMT(found.st_mode), "special")
    link = os.readlink(top + name) if kind == "link" else ""
    times = found.st_mtime_ns, found.st_ctime_ns
    return Entry(name, kind, found.st_mode & 0o777, found.st_size, *times, found.st_ino, link)


def _check_count(files: list[Any]) -> None:
    if len(files) > MAX_ENTRIES:
        raise ValueError(f"more than {MAX_ENTRIES} files; pack them with tar")


def _make_folders(path: str, umask: int) -> None:
    """`makedirs` would leave all but the last one open to everybody."""
    if not os.path.exists(path):
        _make_folders(os.path.dirname(path), umask)
        os.makedirs(path, 0o777 & ~umask | stat.S_IRWXU, exist_ok=True)


def _put_file(path: str, source: Entry, draft: str, offset: int, data: str) -> bool:
    folder = os.path.dirname(path)
    draft = f"{folder}/{draft}"
    with contextlib.suppress(FileNotFoundError):
        present = _entry(path, "")
        if present.kind != "file":
            raise ValueError("it exists, and is not a regular file")
        is_repeat = offset and not os.path.exists(draft)
        if source.is_like(present) and (is_repeat or source.is_same_file(present)):
            return True
    if not offset:
        remove(draft)
    flags = os.O_WRONLY | os.O_NOFOLLOW | _CAREFULLY | (0 if offset else os.O_CREAT | os.O_EXCL)
    with open(os.open(draft, flags, 0o600), "wb") as file:
        if file.seek(0, os.SEEK_END) < offset:
            raise ValueError("part of the copy has vanished")
        file.seek(offset)
        file.write(base64.b64decode(data))
        if file.tell() < source.size:
            return False
        file.flush()
        os.fsync(file.fileno())
        os.fchmod(file.fileno(), source.mode)
        os.utime(file.fileno(), ns=(source.modified, source.modified))
    os.rename(draft, path)
    _sync_folder(folder)
    return True


def _sync_folder(path: str) -> None:
    with contextlib.suppress(OSError):  # a drop box cannot be opened
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
