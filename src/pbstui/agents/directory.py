"""Look-ups of users and groups, which a directory service can make slow."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

_FRESH_SECONDS = 1  # long enough that a burst of jobs shares one look-up
_T = TypeVar("_T")


class Directory:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor()  # its own, so that hung look-ups hold up nothing else
        self._recent: dict[Hashable, asyncio.Future[Any]] = {}

    async def ask(self, look_up: Callable[..., _T], *arguments: Hashable) -> _T:
        if (key := (look_up, arguments)) not in self._recent:
            loop = asyncio.get_running_loop()
            self._recent[key] = loop.run_in_executor(self._threads, look_up, *arguments)
            self._recent[key].add_done_callback(
                lambda _: loop.call_later(_FRESH_SECONDS, self._recent.pop, key)
            )
        answer: _T = await asyncio.shield(self._recent[key])
        return answer
