"""A shepherd's own eye on the clock, so that a task ends on time even if the agent is gone."""

from __future__ import annotations

import contextlib
import os
import signal
import time

from pbstui.agents import journal
from pbstui.agents.processes import ProcessTable, find_process, send_signal

TYPE_CHECKING = False  # a shepherd starts faster without the typing module
if TYPE_CHECKING:
    from collections.abc import Callable

_FLEETING = 0.05  # seconds; the start of a task that is over by then is told with its end
_SECONDS = 2


def overtime(limit: int, used: float) -> str:
    return f"job killed: walltime {max(int(used), limit + 1)} exceeded limit {limit}"


class Watchdog:
    def __init__(self) -> None:
        self._files: tuple[str, str, str, str] | None = None
        signal.signal(signal.SIGALRM, self._wake)

    def watch(
        self, alarm: str, grace: str, log: str, stderr: str, tell: Callable[[], None]
    ) -> None:
        """The agent keeps the walltime's end in the file `alarm`, and when to kill in `grace`."""
        self._files, self._tell = (alarm, grace, log, stderr), tell
        signal.setitimer(signal.ITIMER_REAL, _FLEETING, _SECONDS)

    def rest(self) -> None:
        self._files = None
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _wake(self, *_: object) -> None:
        if self._files:
            self._tell()
            _look(*self._files)


def _look(alarm_file: str, grace: str, log: str, stderr: str) -> None:
    now = time.monotonic()
    with contextlib.suppress(OSError):
        if until := journal.merged(grace).get("until"):
            if now > until:
                _signal_all(signal.SIGKILL)
            return
        alarm = journal.merged(alarm_file)
        if not alarm or now < alarm["at"] or _is_alive(*alarm["agent"]):
            return
        reason = overtime(alarm["limit"], alarm["limit"] + 1 + now - alarm["at"])
        try:
            journal.append(log, {"overtime": reason})
            journal.append(grace, {"until": now + alarm["kill_delay"]})
        except OSError:  # the disk is full, so the next look would not know of this one
            _signal_all(signal.SIGKILL)
        _signal_all(signal.SIGTERM)
        if stderr:
            journal.write(stderr, f"=>> PBS: {reason}\n".encode(), os.O_APPEND)


def _is_alive(pid: int, born: int) -> bool:
    process = find_process(pid)
    return bool(process and process.born == born and not process.is_zombie)


def _signal_all(number: int) -> None:
    send_signal(ProcessTable().descendants(os.getpid()), number)
