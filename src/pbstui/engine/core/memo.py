"""Results that hold until a setting or a node changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

_T = TypeVar("_T")
_MOST = 20_000


class Memo:
    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def get(self, key: Hashable, work_out: Callable[[], _T]) -> _T:
        if key not in self._results:
            if len(self._results) >= _MOST:
                self.clear()
            self._results[key] = work_out()
        return cast(_T, self._results[key])

    def put(self, key: Hashable, result: object) -> None:
        self._results[key] = result

    def clear(self) -> None:
        self._results.clear()
