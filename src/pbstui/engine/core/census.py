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
        entry = is_running, demand, count
        if entry == self._entries.get(job_id):
            return False
        was_running = bool(self.remove(job_id))
        if count:
            self._add(*entry)
            self._entries[job_id] = entry
        return is_running or was_running

    def remove(self, job_id: str) -> Demand | None:
        """Returns the job's demand, if it counted as running."""
        if job_id not in self._entries:
            return None
        is_running, demand, count = self._entries.pop(job_id)
        self._add(is_running, demand, -count)
        return demand if is_running else None

    def entries(self, job_ids: list[str]) -> Iterator[tuple[bool, Demand, int]]:
        return (self._entries[job_id] for job_id in job_ids if job_id in self._entries)

    def _add(self, is_running: bool, demand: Demand, count: int) -> None:
        counts = self.running if is_running else self.idle
        counts[demand] = total = counts.get(demand, 0) + count
        if not total:
            del counts[demand]
