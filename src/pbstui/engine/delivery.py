"""Bringing a job's output from its node to the path that its owner asked for."""

import asyncio
import base64
import time
from collections.abc import Hashable
from weakref import WeakKeyDictionary, WeakValueDictionary

from pbstui.agents.courier import CourierError, Couriers, FileAccess
from pbstui.engine.core.step import Deliver
from pbstui.engine.links import Links, RefusedError
from pbstui.protocol.frames import Frame

CHUNK = 512 * 1024
# For each user and node. This bounds the engine's memory, and leaves a link room for reports.
_STREAMS_AT_ONCE = 16


class Delivery:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._couriers = Couriers()
        self._gates: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        self._stalls: WeakKeyDictionary[asyncio.Semaphore, tuple[float, str]] = WeakKeyDictionary()

    async def deliver(self, parcel: Deliver) -> None:
        """Write the parcel. Doing so again changes nothing.

        Raises `CourierError` if it cannot be done, and `LinkError` if it can be tried again.
        """
        # Jobs that share a path take turns, so that the file is one job's output and no mixture.
        turn, arrived = self.gate((parcel.user, parcel.host, parcel.path), 1), time.monotonic()
        async with turn:
            if (stall := self._stalls.get(turn)) and stall[0] > arrived:
                raise CourierError(stall[1])  # it has waited for the same hung file
            try:
                if (data := parcel.output["data"]) is not None:
                    await self._write(parcel, 0, base64.b64decode(data))
                else:
                    async with self.place(parcel.user, parcel.node):
                        await self._stream(parcel)
            except CourierError as error:
                if error.is_stall:
                    self._stalls[turn] = time.monotonic(), str(error)
                raise
            except RefusedError as error:
                raise CourierError(str(error)) from None

    def on(self, host: str | None) -> FileAccess:
        """The files of a node, or with None of this machine. A node's can raise `LinkError`."""
        return self._couriers if host is None else _NodeFiles(self._links, host)

    def place(self, user: str, node: str) -> asyncio.Semaphore:
        """To be held while a stream goes to or from the node."""
        return self.gate((user, node), _STREAMS_AT_ONCE)

    async def close(self) -> None:
        await self._couriers.close()

    def gate(self, key: Hashable, width: int) -> asyncio.Semaphore:
        return self._gates.setdefault(key, asyncio.Semaphore(width))

    async def _stream(self, parcel: Deliver) -> None:
        order = {"op": "read_output", "job": parcel.job, "run": parcel.run, "stream": parcel.stream}
        done, total = 0, parcel.output["size"]
        while True:
            part = {"offset": done, "size": min(CHUNK, total - done)}
            data = base64.b64decode((await self._links.ask(parcel.node, order | part))["data"])
            if not data and done < total:
                raise CourierError(f"only {done} of its {total} bytes are left on {parcel.node}")
            await self._write(parcel, done, data)
            done += len(data)
            if done >= total:
                return

    async def _write(self, parcel: Deliver, position: int, data: bytes) -> None:
        offset = parcel.offset + position
        await self.on(parcel.host).write(parcel.user, parcel.path, offset, data, parcel.umask)


class _NodeFiles(FileAccess):
    def __init__(self, links: Links, node: str) -> None:
        self._links, self._node = links, node

    async def ask(self, user: str, request: Frame) -> Frame:
        order = {"op": "use_file", "user": user, "errand": request}
        try:
            return (await self._links.ask(self._node, order))["result"] or {}
        except RefusedError as error:
            raise CourierError(str(error)) from None
