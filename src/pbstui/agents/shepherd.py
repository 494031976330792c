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
import sys
import time
import warnings  # noqa: F401  execvpe loads it, when the job's owner may be unable to read it

from pbstui.agents import journal
from pbstui.agents.processes import ProcessTable, find_process, send_signal
from pbstui.protocol.frames import pack, read_frame

TYPE_CHECKING = False  # it starts faster without the typing module
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from pbstui.agents.launch import Launch

_PR_SET_CHILD_SUBREAPER = 36
_LINGER = 0.5  # seconds for what the script left behind, such as a `tee`, to finish by itself
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


def main() -> None:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("this kernel has no child subreapers")
    open_files = int(sys.argv[1])
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    # Blocked and not ignored, so that a task has only to unblock them.
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            order = read_frame(sys.stdin.buffer)
            _tend(order["launch"], order["log"], order["grace"])


def _tend(launch: Launch, log: str, grace: str) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    started = time.monotonic()
    try:
        journal.write(log, b"")  # from here on, the task may have run
        leader, born = _spawn(launch)
    except OSError as error:
        _answer(log, {"failure": str(error)})
        return
    cpu_before = before.ru_utime + before.ru_stime
    _answer(log, {"start": {"at": started, "pid": leader, "born": born, "cpu_before": cpu_before}})
    _answer(log, {"exit": _reap(leader, grace)})


def _answer(log: str, news: dict[str, Any]) -> None:
    # Either is enough: the disk may be full, or the agent gone.
    with contextlib.suppress(OSError):
        journal.append(log, news)
    with contextlib.suppress(OSError):
        os.write(0, pack(news))


def _spawn(launch: Launch) -> tuple[int, int]:
    """Start the task's first process, and return its pid and birth time."""
    complaints, complain = os.pipe()
    with open(complaints, "rb", buffering=0) as pipe:
        try:
            pid = os.fork()
            if not pid:
                _become(launch, complain)
        finally:
            os.close(complain)
        complaint = pipe.read()  # the pipe closes at the exec
    if complaint:
        os.waitpid(pid, 0)
        raise OSError(os.fsdecode(complaint))
    process = find_process(pid)
    return pid, process.born if process else 0


def _become(launch: Launch, complain: int) -> NoReturn:
    status = _NOT_RUNNABLE
    try:
        _enter(launch)
        status = _execute(launch)
    except OSError as error:
        os.write(complain, os.fsencode(str(error)))
    finally:
        os._exit(status)


def _enter(launch: Launch) -> None:
    """Take on the task's session, streams, identity and folder."""
    os.setsid()
    if launch["input"]:
        stdin, feed = os.pipe()
        os.write(feed, os.fsencode(launch["input"]))
    else:
        stdin = os.open(os.devnull, os.O_RDONLY)
    os.dup2(stdin, 0)
    for number, path in enumerate((launch["stdout"], launch["stderr"]), start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), number)
    if os.geteuid() == 0:
        for number in (1, 2):
            os.fchown(number, launch["uid"], launch["gid"])  # so that `>/dev/stderr` works
        os.setgroups(launch["groups"])
        os.setgid(launch["gid"])
        os.setuid(launch["uid"])
    os.umask(launch["umask"])
    try:
        os.chdir(launch["folder"])
    except OSError as error:
        raise OSError(f"cannot enter {launch['folder']}: {error.strerror}") from None
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _execute(launch: Launch) -> int:
    """Returns only if the program cannot be run, with the status that a shell would give."""
    try:
        os.execvpe(launch["program"], launch["argv"], launch["env"])
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        os.write(2, os.fsencode(f"=>> PBS: cannot run {launch['program']}: {cause}\n"))
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE


def _reap(leader: int, grace: str) -> dict[str, Any]:
    """Wait for the first process, then for all the others, which are killed."""
    status, cpu, mem = 0, 0.0, 0
    leader_ended = None
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, wait_status, usage = os.wait4(-1, 0 if leader_ended is None else os.WNOHANG)
            if pid:
                cpu += usage.ru_utime + usage.ru_stime
                mem = max(mem, usage.ru_maxrss)
            if leader_ended is None:
                if pid == leader:
                    status, leader_ended = os.waitstatus_to_exitcode(wait_status), time.monotonic()
            elif not pid:
                if time.monotonic() > journal.merged(grace).get("until", leader_ended + _LINGER):
                    send_signal(ProcessTable().descendants(os.getpid()), signal.SIGKILL)
                signal.sigtimedwait([signal.SIGCHLD], 0.1)
    # Until its exec a child is a copy of this process, so a smaller peak says nothing about it.
    is_known = mem > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"at": time.monotonic(), "code": status, "cpu": cpu, "mem": mem * 1024 * is_known}
