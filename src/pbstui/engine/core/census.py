"""Counts of the unfinished jobs by what they ask for, from which limits and loads are added up."""

from collections import Counter
from collections.abc import Iterator

from pbstui.engine.core.waiting import Demand


class Census:
    def __init__(self) -> None:
        self.running: Counter[Demand] = Counter()  # with those that runjob hooks are looking at
        self.idle: Counter[Demand] = Counter()  # all the others, suspended ones too
        self._entries: dict[str, tuple[bool, Demand, int]] = {}

    def put(self, job_id: str, demand: Demand, count: int, is_running: bool) -> bool:
        """Count a job as `count` jobs from now on. Returns whether what runs has changed."""
        entry, old = (is_running, demand, count), self._entries.get(job_id)
        if entry == old:
            return False
        if old:
            self._add(old[0], old[1], -old[2])
            del self._entries[job_id]
        if count:
            self._add(*entry)
            self._entries[job_id] = entry
        return is_running or bool(old and old[0])

    def entries(self, job_ids: list[str]) -> Iterator[tuple[bool, Demand, int]]:
        return (self._entries[job_id] for job_id in job_ids if job_id in self._entries)

    def _add(self, is_running: bool, demand: Demand, count: int) -> None:
        counts = self.running if is_running else self.idle
        counts[demand] += count
        if not counts[demand]:
            del counts[demand]
