"""Reading and writing users' files with exactly their rights, through a warm worker for each."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import itertools
import socket
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from pbstui.protocol.frames import MAX_FRAME, pack, receive_frame

if TYPE_CHECKING:
    from pbstui.protocol.frames import Frame

# A worker takes requests for this long. So none idles, and a change of groups soon counts.
SHIFT_SECONDS = 60.0
# For one request, such as a chunk's write. A file server that restarts is back sooner.
STALL_SECONDS = 600
_STALLED = "seconds without progress"
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from pbstui.agents.courier_worker import work; work(*sys.argv[2:])"
)


class CourierError(Exception):
    """The file cannot be read or written. The text names it and says why."""

    @property
    def is_stall(self) -> bool:
        """Whether the file hung. It is in the text, since only that comes over a link."""
        return str(self).endswith(_STALLED)


class _WorkerLostError(CourierError):
    pass


class FileAccess(ABC):
    """The files of one host."""

    @abstractmethod
    async def ask(self, user: str, request: Frame) -> Frame:
        """Run the function of `courier_errands` that `op` names, with the other keys."""

    async def write(self, user: str, path: str, offset: int, data: bytes, umask: int) -> None:
        """Offset 0 creates or empties the file. Past its end, the data goes at the end."""
        request = {"op": "write", "path": path, "offset": offset, "umask": umask}
        await self.ask(user, {**request, "data": base64.b64encode(data).decode()})

    async def read(self, user: str, path: str, offset: int, size: int) -> tuple[bytes, int]:
        """At most `size` bytes, and the file's length. A negative offset counts from the end."""
        size = min(size, MAX_FRAME // 2)
        reply = await self.ask(user, {"op": "read", "path": path, "offset": offset, "size": size})
        return base64.b64decode(reply["data"]), reply["total"]


class Couriers(FileAccess):
    """The files of this machine."""

    def __init__(self) -> None:
        self._on_duty: dict[str, _Worker] = {}
        self._shifts: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        """End the workers. Calls that still wait are cancelled, since their files did not fail."""
        for worker in self._on_duty.values():
            worker.cancel()
        self._on_duty.clear()
        for shift in self._shifts:
            shift.cancel()
        await asyncio.gather(*self._shifts, return_exceptions=True)

    async def ask(self, user: str, request: Frame) -> Frame:
        try:
            return await self._worker(user).ask(request)
        except _WorkerLostError:  # as when an epilogue kills all of a user's processes
            return await self._worker(user).ask(request)

    def _worker(self, user: str) -> _Worker:
        worker = self._on_duty.get(user)
        if worker is None or not worker.takes_requests:
            worker = self._on_duty[user] = _Worker(user)
            shift = asyncio.create_task(worker.run())
            self._shifts.add(shift)
            shift.add_done_callback(self._shifts.discard)
        return worker


class _Worker:
    """The parent's end of one `courier_worker` process."""

    def __init__(self, user: str) -> None:
        self.takes_requests = True
        self._user = user
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Frame]] = {}
        self._unsent: list[bytes] = []
        self._writer: asyncio.StreamWriter | None = None

    async def ask(self, request: Frame) -> Frame:
        number = next(self._numbers)
        loop = asyncio.get_running_loop()
        self._unsent.append(pack({"ask": number, **request}))
        if len(self._unsent) == 1:
            loop.call_soon(self._flush)
        self._waiting[number] = loop.create_future()
        timer = loop.call_later(STALL_SECONDS, self._give_up, number, request["path"])
        try:
            reply = await self._waiting[number]
        finally:
            timer.cancel()
            del self._waiting[number]
            self._close_if_done()
        if "error" in reply:
            raise CourierError(reply["error"])
        return reply

    def cancel(self) -> None:
        for waiting in self._waiting.values():
            waiting.cancel()

    async def run(self) -> None:
        try:
            async with contextlib.AsyncExitStack() as cleanup:
                try:
                    await self._take_replies(await self._start(cleanup))
                except (OSError, EOFError) as error:
                    self._fail(getattr(error, "strerror", None) or "it was killed")
        finally:
            self.cancel()

    async def _start(self, cleanup: contextlib.AsyncExitStack) -> asyncio.StreamReader:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            cleanup.callback(writer.transport.abort)
            arguments = [str(Path(__file__).parents[2]), self._user, str(theirs.fileno())]
            process = await asyncio.create_subprocess_exec(
                *[sys.executable, "-IS", "-c", _PROGRAM, *arguments],
                env={},
                cwd="/",
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        cleanup.push_async_callback(_end, process)
        timer = asyncio.get_running_loop().call_later(SHIFT_SECONDS, self._end_shift)
        cleanup.callback(timer.cancel)
        self._writer = writer
        self._flush()
        return reader

    def _flush(self) -> None:
        """The requests of one turn of the loop go in one write, and wake the worker once."""
        if self._writer:
            self._writer.write(b"".join(self._unsent))
            self._unsent.clear()

    async def _take_replies(self, reader: asyncio.StreamReader) -> None:
        while True:
            reply = await receive_frame(reader)
            self._settle(reply["ask"], reply)

    def _give_up(self, number: int, path: str) -> None:
        self.takes_requests = False  # only the worker's end calls off the request
        self._settle(number, {"error": f"{path}: given up after {STALL_SECONDS} {_STALLED}"})

    def _settle(self, number: int, reply: Frame) -> None:
        waiting = self._waiting.get(number)
        if waiting and not waiting.done():
            waiting.set_result(reply)

    def _fail(self, cause: str) -> None:
        self.takes_requests = False
        for waiting in self._waiting.values():
            if not waiting.done():
                message = f"the process that handles {self._user}'s files failed: {cause}"
                waiting.set_exception(_WorkerLostError(message))

    def _end_shift(self) -> None:
        self.takes_requests = False
        self._close_if_done()

    def _close_if_done(self) -> None:
        if self._writer and not self.takes_requests and not self._waiting:
            self._writer.transport.abort()


async def _end(process: asyncio.subprocess.Process) -> None:
    """Its user may have stopped it, and a dead file server may keep it even from dying."""
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(process.wait(), 2)
