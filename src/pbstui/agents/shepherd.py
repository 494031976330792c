"""The small process that is the parent of a task, and of every orphan that the task makes.

It takes one order at a time from the agent, on its standard input. It answers twice: once the task
has started, and once none of its processes is left. The answers go to a file too, because a
shepherd sees its task through even if the agent is gone.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
import time

from pbstui.agents import journal
from pbstui.agents.processes import ProcessTable, find_process, send_signal
from pbstui.protocol.frames import pack, read_frame

TYPE_CHECKING = False  # it starts faster without the typing module
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from pbstui.agents.launch import Launch

_PR_SET_CHILD_SUBREAPER = 36
_LINGER = 0.5  # seconds for what the script left behind, such as a `tee`, to finish by itself
_NOT_FOUND, _NOT_RUNNABLE = 127, 126
_SURVIVED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGPIPE", "SIGXFSZ")


class _ProgramError(Exception):
    """The task's program cannot be run, which is the job's fault and not the node's."""

    def __init__(self, status: int) -> None:
        self.status = status


def main() -> None:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("this kernel has no child subreapers")
    _, most_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[1]), most_open_files))
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    for name in _SURVIVED:  # caught and not ignored, which a task would inherit
        signal.signal(signal.Signals[name], lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            order = read_frame(sys.stdin.buffer)
            _tend(order["launch"], order["log"], order["grace"])


def _tend(launch: Launch, log: str, grace: str) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    now = time.monotonic()
    start = {"at": now, "pid": 0, "born": 0, "cpu_before": before.ru_utime + before.ru_stime}
    try:
        journal.write(log, b"")  # from here on, the task may have run
        leader = _spawn(launch)
    except OSError as error:
        _answer(log, {"failure": str(error)})
    except _ProgramError as error:
        _answer(
            log, {"start": start, "exit": {"at": now, "code": error.status, "cpu": 0, "mem": 0}}
        )
    else:
        found = find_process(leader.pid)
        _answer(log, {"start": {**start, "pid": leader.pid, "born": found and found.born}})
        _answer(log, {"exit": _reap(leader, grace)})


def _answer(log: str, news: dict[str, Any]) -> None:
    # Either is enough: the disk may be full, or the agent gone.
    with contextlib.suppress(OSError):
        journal.append(log, news)
    with contextlib.suppress(OSError):
        os.write(0, pack(news))


def _spawn(launch: Launch) -> subprocess.Popen[bytes]:
    with (
        _input(launch["input"]) as stdin,
        _output(launch["stdout"], launch) as stdout,
        _output(launch["stderr"], launch) as stderr,
        _identity(launch),
    ):
        try:
            return subprocess.Popen(
                launch["argv"] or [launch["program"]],
                executable=launch["program"],
                env=launch["env"],
                cwd=launch["folder"],
                umask=launch["umask"],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            culprit = getattr(error, "filename", launch["program"])
            if culprit == launch["folder"]:
                raise OSError(f"cannot enter {culprit}: {cause}") from None
            if culprit is None:  # the node is out of processes or memory
                raise
            os.write(stderr, os.fsencode(f"=>> PBS: cannot run {culprit}: {cause}\n"))
            is_missing = isinstance(error, FileNotFoundError)
            raise _ProgramError(_NOT_FOUND if is_missing else _NOT_RUNNABLE) from None


@contextlib.contextmanager
def _input(text: str) -> Iterator[int]:
    if not text:
        yield subprocess.DEVNULL
        return
    descriptor, feed = os.pipe()
    try:
        with open(feed, "wb") as pipe:
            pipe.write(os.fsencode(text))
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _output(path: str, launch: Launch) -> Iterator[int]:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        if os.geteuid() == 0:
            os.fchown(descriptor, launch["uid"], launch["gid"])  # so that `>/dev/stderr` works
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _identity(launch: Launch) -> Iterator[None]:
    """Be the task's owner for a moment. Popen's own `user` would double the cost of a launch.

    Root stays only as the saved user id, which the task's exec overwrites. It also keeps the owner
    from tracing this process meanwhile.
    """
    if os.geteuid() != 0:
        yield
        return
    try:
        os.setgroups(launch["groups"])
        os.setresgid(launch["gid"], launch["gid"], launch["gid"])
        os.setresuid(launch["uid"], launch["uid"], 0)
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups([])


def _reap(leader: subprocess.Popen[bytes], grace: str) -> dict[str, Any]:
    """Wait for the first process, then for all the others, which are killed."""
    cpu, mem, deadline = 0.0, 0, 0.0
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait4(-1, 0 if leader.returncode is None else os.WNOHANG)
            if not pid:
                if time.monotonic() > journal.merged(grace).get("until", deadline):
                    send_signal(ProcessTable().descendants(os.getpid()), signal.SIGKILL)
                time.sleep(0.05)
                continue
            cpu += usage.ru_utime + usage.ru_stime
            mem = max(mem, usage.ru_maxrss * 1024)
            if pid == leader.pid and leader.returncode is None:
                leader.returncode = os.waitstatus_to_exitcode(status)
                deadline = time.monotonic() + _LINGER
    # Until its exec a child has this process's memory, so a smaller peak says nothing about it.
    if mem <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024:
        mem = 0
    return {"at": time.monotonic(), "code": leader.returncode, "cpu": cpu, "mem": mem}
