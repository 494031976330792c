"""Commit, then act: one writer stores changes in groups, and only then lets their effects out."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable

from pbstui.engine.accounting import AccountingLog
from pbstui.engine.core.step import Changes
from pbstui.engine.rows import batch_of
from pbstui.engine.store import Store

log = logging.getLogger(__name__)
_RETRY_SECONDS = 1
_LINGER = 0.02  # seconds


class Journal:
    def __init__(
        self,
        store: Store,
        accounting: AccountingLog,
        act: Callable[[Changes], Awaitable[None]],
        publish: Callable[[Changes], None],
    ) -> None:
        self._store, self._accounting, self._act, self._publish = store, accounting, act, publish
        self._changes = Changes()
        self._has_changes = False
        self._is_awaited = False
        self._poked = asyncio.Event()
        self._taken = self._stored = 0  # counts of groups
        self._progress = asyncio.Event()
        self.trouble = ""  # why the disk takes no more, while that lasts

    @property
    def changes(self) -> Changes:
        """Where a step puts what it produces. It must do so before its next `await`."""
        self._has_changes = True
        self._poked.set()
        return self._changes

    async def committed(self, patiently: bool = False) -> None:
        """Wait until every change so far is on disk, and in the accounting log.

        While the disk takes nothing, only the patient wait: what reads may go on with memory.
        """
        awaited = self._taken + self._has_changes
        if self._has_changes:
            self._hurry()
        while self._stored < awaited and (patiently or not self.trouble):
            await self._progress.wait()

    async def between_groups(self) -> None:
        """Wait out the commit that is under way, if any. What is done next shares the next one."""
        if self._stored < self._taken and not self.trouble:
            await self._progress.wait()

    async def run(self) -> None:
        serial = await self._store.last_serial()
        while True:
            await self._wait_for_a_group()
            changes, self._changes = self._changes, Changes()
            self._taken += 1
            await self._commit(changes)
            await self._act(changes)
            await asyncio.sleep(0)  # the orders leave, so that nodes need not wait for the logs
            await self._account_for(changes, serial)
            serial += len(changes.events)
            self._publish(changes)
            self._stored += 1
            self._announce()
            await asyncio.sleep(0)  # for whoever waits between groups

    async def _wait_for_a_group(self) -> None:
        """Changes that nothing waits for, such as a job's S record, linger for company."""
        while not self._has_changes:
            await self._next_poke()
        if not (self._is_awaited or self._changes.is_urgent):
            timer = asyncio.get_running_loop().call_later(_LINGER, self._hurry)
            while not (self._is_awaited or self._changes.is_urgent):
                await self._next_poke()
            timer.cancel()
        self._has_changes = self._is_awaited = False

    async def _next_poke(self) -> None:
        self._poked.clear()
        await self._poked.wait()

    def _hurry(self) -> None:
        self._is_awaited = True
        self._poked.set()

    def _announce(self) -> None:
        self._progress.set()
        self._progress.clear()

    async def _commit(self, changes: Changes) -> None:
        batch = batch_of(changes)
        while batch:
            try:
                await self._store.commit(batch)
                break
            except sqlite3.OperationalError as error:
                await self._endure(error)

    async def _account_for(self, changes: Changes, serial: int) -> None:
        while True:
            try:
                if self.trouble:
                    await self._accounting.catch_up()
                else:
                    await self._accounting.append(enumerate(changes.events, serial + 1))
                break
            except (OSError, sqlite3.OperationalError) as error:
                await self._endure(error)
        self.trouble = ""

    async def _endure(self, error: Exception) -> None:
        if not self.trouble:
            log.error("cannot write to the state folder, and will keep trying: %s", error)
        self.trouble = str(error)
        self._announce()
        await asyncio.sleep(_RETRY_SECONDS)
