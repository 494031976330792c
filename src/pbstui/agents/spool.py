"""A run's folder: its record, script, node file and output.

A folder serves one run after another, and keeps the files that every run needs. Making and
removing those would be a good part of what a short job costs.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import os
import stat

from pbstui.agents import journal
from pbstui.agents.record import Record
from pbstui.protocol.agent import TERMINAL, Output, Stream

# Others can pass through to a file of their own, and list nothing.
PASSAGE = 0o711
_PUBLIC = 0o644
_INLINE_BYTES = 32 * 1024
_LARGEST_READ = 16 * 1024 * 1024
_CHANGES_PER_REWRITE = 100
# The record goes first: without it, what a crash leaves in a folder is plainly rubbish.
_BLANKED = ("record", "task")
_REUSED = (*_BLANKED, "nodes")
_SUFFIXES = {"stdout": "OU", "stderr": "ER"}


def plain_name(job: str) -> str:
    """A name that needs no quotes, as a subjob's brackets would."""
    return job.replace("[", "-").replace("]", "")


def unique_name(job: str) -> str:
    """A plain name that nobody can guess."""
    return f"{plain_name(job)}.{os.urandom(4).hex()}"


class Spool:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.script = f"{folder}/script"
        self.node_file = f"{folder}/nodes"
        self.task_log = f"{folder}/task"
        self.alarm = f"{folder}/alarm"
        self._record = f"{folder}/record"
        self._changes = 0
        self._unsaved: set[str] = set()

    def create(self, record: Record, script: str | None, spare: str | None) -> None:
        """`spare` is a folder that has been cleared."""
        self.note("job", "run", "primary", "terms", "program", "boot")
        if spare:
            os.rename(spare, self.folder)
        else:
            os.mkdir(self.folder, PASSAGE)
        if script is not None:
            journal.write(self.script, os.fsencode(script))
        if not _is_node_file_of(self.node_file, record.terms["node_file"]):
            self.replace_node_file(record.terms["node_file"])

    def load(self) -> Record | None:
        """None if the run was never taken on."""
        stored = journal.merged(self._record)
        known = {field.name for field in dataclasses.fields(Record)}
        return (
            Record(**{name: stored[name] for name in known & set(stored)})
            if "job" in stored
            else None
        )

    def note(self, *fields: str) -> None:
        """These go with the next save, since a new agent could work them out again till then."""
        self._unsaved.update(fields)

    def save(self, record: Record, *fields: str) -> None:
        self._unsaved.update(fields)
        if not self._unsaved:
            return
        self._changes += 1
        if self._changes % _CHANGES_PER_REWRITE:
            journal.append(self._record, {name: getattr(record, name) for name in self._unsaved})
        else:
            journal.rewrite(self._record, [vars(record)])
        self._unsaved.clear()

    def replace_node_file(self, hosts: list[str]) -> None:
        journal.replace(self.node_file, _lines(hosts), mode=_PUBLIC)

    def log_of(self, task: str) -> str:
        return self.task_log if task == TERMINAL else f"{self.task_log}-{task}"

    def output(self, stream: Stream) -> str:
        return f"{self.folder}/{_SUFFIXES[stream]}"

    def tell(self, stream: Stream, message: str) -> None:
        """Add a line of the agent's own to the job's output."""
        with contextlib.suppress(OSError):
            self.append(stream, f"=>> PBS: {message}")

    def append(self, stream: Stream, line: str) -> None:
        journal.write(self.output(stream), _lines([line]), os.O_APPEND)

    def size(self, stream: Stream) -> int:
        try:
            return os.stat(self.output(stream)).st_size
        except FileNotFoundError:
            return 0

    def read(self, stream: Stream, offset: int, size: int) -> str:
        """Part of a stream, in base64."""
        with contextlib.suppress(FileNotFoundError), open(self.output(stream), "rb") as file:
            data = os.pread(file.fileno(), min(size, _LARGEST_READ), offset)
            return base64.b64encode(data).decode()
        return ""

    def summary(self, stream: Stream) -> Output:
        size = self.size(stream)
        if size > _INLINE_BYTES:
            return {"size": size, "data": None}
        return {"size": size, "data": self.read(stream, 0, size) if size else ""}

    def keep(self, stream: Stream, record: Record, undelivered: str) -> None:
        kept = f"{undelivered}/{record.job}.{_SUFFIXES[stream]}"
        if os.path.exists(self.output(stream)):
            with contextlib.suppress(FileNotFoundError):
                os.rename(kept, f"{kept}.before-run-{record.run}")
            os.rename(self.output(stream), kept)

    def clear(self) -> list[str]:
        """Blank the run's state, and return the files that remain to be removed."""
        names = os.listdir(self.folder)
        for name in _BLANKED:
            if name in names:
                journal.write(f"{self.folder}/{name}", b"")
        return [f"{self.folder}/{name}" for name in names if name not in _REUSED]


def _is_node_file_of(path: str, hosts: list[str]) -> bool:
    """The last job may have done anything to it, if that ran as the agent's own user."""
    with contextlib.suppress(FileNotFoundError):
        found = os.lstat(path)
        if (found.st_mode, found.st_nlink) == (stat.S_IFREG | _PUBLIC, 1):
            with open(path, "rb", buffering=0) as file:
                return file.read() == _lines(hosts)
    return False


def _lines(lines: list[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))
