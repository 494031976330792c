"""The small process that is the parent of a task, and of every orphan that the task makes.

It takes one order at a time from the agent, on its standard input. It tells when the task has
started, and when none of its processes is left. That news goes to a file too, because a shepherd
sees its task through even if the agent is gone.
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
from pbstui.agents.watchdog import Watchdog
from pbstui.protocol.frames import pack, read_frame

TYPE_CHECKING = False  # it starts faster without the typing module
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from pbstui.agents.launch import Launch
    from pbstui.agents.relay import Relay

_PR_SET_CHILD_SUBREAPER = 36
_LINGER = 0.5  # seconds for what the script left behind, such as a `tee`, to finish by itself
_LAST_WORDS = 3  # seconds for a reader to fetch the rest of a task's output
_NOT_FOUND, _NOT_RUNNABLE = 127, 126
_SURVIVED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGPIPE", "SIGXFSZ")


class _ProgramError(Exception):
    """The task's program cannot be run, which is the job's fault and not the node's."""

    def __init__(self, status: int) -> None:
        self.status = status


class _News:
    """Either the log or the agent is enough: the disk may be full, or the agent gone."""

    def __init__(self, log: str) -> None:
        self.log = log
        self._unsent: dict[str, Any] = {}

    def add(self, **news: object) -> None:
        self._unsent.update(news)
        with contextlib.suppress(OSError):
            journal.append(self.log, news)

    def send(self) -> None:
        news, self._unsent = self._unsent, {}
        with contextlib.suppress(OSError):
            if news:
                os.write(0, pack(news))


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
    watchdog = Watchdog()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            order = read_frame(sys.stdin.buffer)
            news = _News(order["log"])
            _tend(order["launch"], news, order["grace"], watchdog)
            news.send()


def _tend(launch: Launch, news: _News, grace: str, watchdog: Watchdog) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    log, now = news.log, time.monotonic()
    start = {"at": now, "pid": 0, "born": 0, "cpu_before": before.ru_utime + before.ru_stime}
    relay = None
    try:
        journal.write(log, b"")  # from here on, the task may have run
        if launch["is_added"] or launch["window"]:
            from pbstui.agents.relay import Relay  # which most shepherds never need

            relay = Relay(f"{log}.sock", launch["window"], launch["remarks"])
        leader = _spawn(launch, relay)
    except OSError as error:
        news.add(failure=str(error))
        return
    except _ProgramError as error:
        news.add(start=start)
        end = {"at": now, "code": error.status, "cpu": 0, "mem": 0}
        if relay:
            news.send()
            relay.serve()
            relay.conclude(error.status)
    else:
        found = find_process(leader.pid)
        news.add(start={**start, "pid": leader.pid, "born": found and found.born})
        if relay:
            news.send()
            relay.serve()
        stderr = "" if launch["is_added"] else launch["remarks"]
        watchdog.watch(launch["alarm"], grace, log, stderr, news.send)
        end = _reap(leader, grace, relay, keeps_orphans=launch["is_added"])
        watchdog.rest()
    if relay:
        # An added task's reader may be cut off for long, and is waited for until the job ends.
        while launch["is_added"] and not os.path.exists(grace) and not relay.is_drained.wait(0.2):
            pass
        relay.is_drained.wait(_LAST_WORDS)
    news.add(exit=end)


def _spawn(launch: Launch, relay: Relay | None) -> subprocess.Popen[bytes]:
    with _streams(launch, relay) as (stdin, stdout, stderr), _identity(launch):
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
                preexec_fn=_preparation(launch),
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


def _preparation(launch: Launch) -> Callable[[], None] | None:
    """What the child does before its exec. None lets Popen take its quicker way."""

    def prepare() -> None:
        if launch["cgroup"]:
            user, _, agent = os.getresuid()
            os.seteuid(agent)
            with contextlib.suppress(OSError):  # the agent's samples still enforce the limit
                journal.write(f"{launch['cgroup']}/cgroup.procs", b"0")
            os.seteuid(user)
        if launch["window"]:
            from pbstui.agents.relay import adopt_terminal

            adopt_terminal()

    return prepare if launch["cgroup"] or launch["window"] else None


@contextlib.contextmanager
def _streams(launch: Launch, relay: Relay | None) -> Iterator[tuple[int, int, int]]:
    if relay:
        for descriptor in relay.task_ends if os.geteuid() == 0 else ():
            os.fchown(descriptor, launch["uid"], -1)
        yield relay.task_ends
        return
    with (
        _input(launch["input"]) as stdin,
        _output(launch["stdout"], launch) as stdout,
        _output(launch["stderr"], launch) as stderr,
    ):
        yield stdin, stdout, stderr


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
    if path in launch["direct"]:  # only the owner's rights may say where such a path leads
        with _identity(launch):
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)
        with open(descriptor, "wb", buffering=0):
            yield descriptor
        return
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        os.fchmod(descriptor, 0o600)  # a prologue may have made it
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


def _reap(
    leader: subprocess.Popen[bytes], grace: str, relay: Relay | None, keeps_orphans: bool
) -> dict[str, Any]:
    """Wait for the first process, then for all the others, which are killed unless kept."""
    cpu, mem, deadline = 0.0, 0, 0.0
    with contextlib.suppress(ChildProcessError):
        while True:
            is_patient = leader.returncode is None or keeps_orphans
            pid, status, usage = os.wait4(-1, 0 if is_patient else os.WNOHANG)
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
                if relay:
                    relay.conclude(leader.returncode)
    # Until its exec a child has this process's memory, so a smaller peak says nothing about it.
    if mem <= resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024:
        mem = 0
    return {"at": time.monotonic(), "code": leader.returncode, "cpu": cpu, "mem": mem}
