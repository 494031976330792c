"""Hands mail to the server's mailer, one message at a time, and folds a burst into a digest."""

import asyncio
import contextlib
import logging
import os
import signal
import tempfile
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from pbstui.engine.core.objects import Server
from pbstui.engine.core.step import Mail
from pbstui.model.text import printable

log = logging.getLogger(__name__)

BURST = 20  # messages that one owner's jobs send singly to the same people, in a window
WINDOW_SECONDS = 60.0
DIGEST_LINES = 200
MAX_WAITING = 1000
MAILER_SECONDS = 30.0
_PARTING_SECONDS = 3
_LINE_BYTES = 990  # SMTP's limit is 998

_Audience = tuple[str, tuple[str, ...]]  # an owner, and the recipients


class _Message(NamedTuple):
    recipients: tuple[str, ...]
    subject: str
    lines: list[str]


@dataclass
class _Window:
    timer: asyncio.TimerHandle
    count: int = 0
    digest: list[str] = field(default_factory=list)


class Mailer:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._windows: dict[_Audience, _Window] = {}
        self._waiting: deque[_Message] = deque()
        self._dropped = 0
        self._sender: asyncio.Task[None] | None = None

    def post(self, mail: Mail) -> None:
        audience = mail.owner, mail.recipients
        window = self._windows.get(audience) or self._open_window(audience)
        window.count += 1
        if window.count <= BURST:
            lines = [f"PBS Job Id: {mail.job}", f"Job Name:   {mail.name}", *mail.lines]
            self._queue(_Message(mail.recipients, f"PBS JOB {mail.job}", lines))
        elif len(window.digest) < DIGEST_LINES:
            window.digest.append(f"{mail.job} {mail.name}: {'; '.join(mail.lines[:2])}")

    async def close(self) -> None:
        """Send what can be sent in a moment."""
        for audience in list(self._windows):
            self._close_window(audience, goes_on=False)
        if self._sender:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._sender, _PARTING_SECONDS)
        if self._waiting:
            log.warning("stopping with %d mail messages unsent", len(self._waiting) + self._dropped)

    def _open_window(self, audience: _Audience) -> _Window:
        timer = asyncio.get_running_loop().call_later(WINDOW_SECONDS, self._close_window, audience)
        self._windows[audience] = _Window(timer)
        return self._windows[audience]

    def _close_window(self, audience: _Audience, goes_on: bool = True) -> None:
        window = self._windows.pop(audience)
        window.timer.cancel()
        if not window.digest:
            return
        folded = window.count - BURST
        rest = folded - len(window.digest)
        lines = window.digest + ([f"and {rest} more; qstat -x lists the jobs"] if rest else [])
        self._queue(_Message(audience[1], f"PBS JOB digest of {folded} messages", lines))
        if goes_on:  # for as long as the burst lasts, there are only digests
            self._open_window(audience).count = BURST

    def _queue(self, message: _Message) -> None:
        if len(self._waiting) >= MAX_WAITING:
            if not self._dropped:
                log.warning("the mailer is %d messages behind, so mail is dropped", MAX_WAITING)
            self._dropped += 1
            return
        self._waiting.append(message)
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._waiting:
            message, mailer = self._waiting[0], str(self._server["mailer"])
            argv = [mailer, "-f", str(self._server["mail_from"]), *message.recipients]
            try:
                failure = await _run(argv, _text(message))
            except TimeoutError:
                failure = f"it took more than {MAILER_SECONDS:g} seconds"
            except OSError as error:
                failure = error.strerror or str(error)
            if failure:
                log.warning("'%s' was not mailed: %s: %s", message.subject, mailer, failure)
            self._waiting.popleft()
        if self._dropped:
            log.warning("the mailer has caught up; %d messages were dropped", self._dropped)
            self._dropped = 0


def _text(message: _Message) -> bytes:
    """No line is a user's text alone, so none can be the dot that ends a message."""
    headers = [
        "To: " + ",\n ".join(message.recipients),
        f"Subject: {message.subject}",
        "Auto-Submitted: auto-generated",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=utf-8",
        "Content-Transfer-Encoding: 8bit",
    ]
    body = (printable(line).encode()[:_LINE_BYTES] for line in message.lines)
    return "\n".join([*headers, "", *(line.decode(errors="ignore") for line in body), ""]).encode()


async def _run(argv: list[str], text: bytes) -> str:
    """Why the mailer failed, if it did."""
    # Files and not pipes, which a mailer that goes on in the background would keep open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
        os.pwrite(given.fileno(), text, 0)
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=given, stdout=said, stderr=said, cwd="/", start_new_session=True
        )
        try:
            status = await asyncio.wait_for(process.wait(), MAILER_SECONDS)
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        complaint = printable(os.fsdecode(os.pread(said.fileno(), 300, 0)).strip())
    return f"exit status {status}: {complaint}".rstrip(": ") if status else ""
