"""Where and when one job fits, given the calendar."""

from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from math import inf
from time import ctime
from typing import NamedTuple

from pbstui.engine.core.allocation import Chunk, vnodes_of
from pbstui.engine.core.caps import caps_on
from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.job import Job, Run
from pbstui.engine.core.ledger import Booking
from pbstui.engine.core.waiting import Demand, Reason
from pbstui.engine.scheduler.areas import Area, home_area, placement_sets, set_keys
from pbstui.engine.scheduler.calendar import NOBODY, Calendar, Without
from pbstui.engine.scheduler.diagnosis import diagnose, emptied
from pbstui.engine.scheduler.limit_reasons import over_cap
from pbstui.engine.scheduler.needs import Need
from pbstui.engine.scheduler.placement import Hosts, place, still_fits

# The kinds of reason that running jobs' ends can remove.
FOR_WANT_OF_ROOM = ("resource", "nodes", "pool", "calendar")


class Placement(NamedTuple):
    chunks: list[Chunk]
    sharing: str
    walltime: float | None = None  # for a shrink-to-fit job


class Planner:
    def __init__(self, cluster: Cluster, now: int, ignoring: str = "") -> None:
        self.cluster, self.now = cluster, now
        self.calendar = Calendar(cluster, now, ignoring)
        self._needs: dict[Demand, tuple[Need, Area, list[Area]]] = {}
        self._homes: dict[str, Area] = {}
        self._present = now, -inf  # a window that no booking overlaps

    def decide(self, demand: Demand) -> Placement | Reason:
        """Where the job can start now, or why it cannot."""
        if self.cluster.queues[demand.queue].attrs.get("started") != "True":
            return _stopped(self.cluster, demand.queue)
        if reason := self.over_a_cap(demand, *self._present):
            return reason
        shortest, longest = demand.durations
        gaps = {booking.start - self.now for booking in self.calendar.bookings}
        for duration in sorted(
            {longest, *(g for g in gaps if shortest <= g < longest)}, reverse=True
        ):
            if chunks := self.fit(demand, self.now, self.now + duration):
                is_shrunk = "min_walltime" in dict(demand.resources)
                walltime = duration if is_shrunk and duration < inf else None
                return Placement(chunks, self.need(demand).place.sharing, walltime)
        if self.calendar.bookings and (chunks := self.fit(demand, *self._present)):
            return self._conflict(chunks, shortest)
        return self._diagnose(demand)

    def by_hand(self, demand: Demand) -> Placement | Reason:
        """Where the job fits at this moment, outside running reservations, whatever the policy."""
        if chunks := self._place(demand, self._hosts(demand, self.now, self.now + 1)):
            return Placement(chunks, self.need(demand).place.sharing)
        return self._diagnose(demand)

    def fit(
        self, demand: Demand, start: float, end: float, without: Without = NOBODY
    ) -> list[Chunk] | None:
        if self.over_a_cap(demand, start, end, without):
            return None
        return self._place(demand, self._hosts(demand, start, end, without))

    def over_a_cap(
        self, demand: Demand, start: float, end: float, without: Without = NOBODY
    ) -> Reason | None:
        for cap in sorted(caps_on(self.cluster, demand, "max_run"), key=lambda cap: cap.is_pool):
            wanted, taken = cap.amount(demand), self.calendar.taken(cap, start, end, without)
            if round(wanted + taken, 9) > cap.limit:
                return over_cap(cap, wanted, taken)
        return None

    def earliest(self, name: str, demand: Demand) -> Booking | None:
        """The first time at which a job is sure to fit, if running jobs' walltimes give one."""
        calendar, duration = self.calendar, demand.durations[0]
        times = calendar.openings()

        def has_room(time: float) -> bool:
            return bool(self._place(demand, calendar.outlook(time, time, booked=False)))

        # Without the bookings, room only grows with time, so the times before it can be skipped.
        for start in times[bisect_left(times, True, key=has_room) :]:
            if chunks := self.fit(demand, start, start + duration):
                sharing = self.need(demand).place.sharing
                return calendar.booking(name, start, start + duration, chunks, sharing, demand)
        return None

    def drain(self, name: str, demand: Demand) -> Booking | None:
        """Vnodes to keep from now on, until the jobs on them have ended, whenever that is."""
        chunks = self._place(demand, self.calendar.outlook(inf, inf))
        sharing = self.need(demand).place.sharing
        return (
            self.calendar.booking(name, self.now, inf, chunks, sharing, demand) if chunks else None
        )

    def can_resume(self, job: Job, run: Run) -> bool:
        demand = Demand.of(job)
        end = self.now + demand.durations[1] - (run.suspended_at - int(job["stime"]) - run.paused)
        window = self.now, max(end, self.now + 1), {job.id: ()}
        hosts = self._hosts(demand, *window)
        return not self.over_a_cap(demand, *window) and still_fits(self.cluster, hosts, run)

    def resumption(self, job: Job, run: Run) -> Booking:
        """A suspended job's own vnodes, from when the jobs that are on them now will have ended."""
        stocks = self.cluster.ledger.stocks
        others = {other for v in vnodes_of(run.chunks) for other in stocks[v].jobs} - {job.id}
        start = max(map(self.calendar.end_of, others), default=self.now)
        start = self.now if start == inf else start
        demand = Demand.of(job)
        end = start + demand.durations[1]
        return self.calendar.booking(job.id, start, end, run.chunks, run.sharing, demand)

    def room_between(self, demand: Demand, start: float, end: float) -> list[Chunk] | Reason:
        hosts = self.calendar.outlook(start, end)
        need, home, _ = self._prepared(demand)
        chunks = self._place(demand, hosts)
        return chunks or diagnose(self.cluster, home.of(hosts), home.of(self._empty), need)

    def need(self, demand: Demand) -> Need:
        return self._prepared(demand)[0]

    @cached_property
    def _empty(self) -> Hosts:
        return emptied(self.cluster.ledger.by_host)

    def _hosts(self, demand: Demand, start: float, end: float, without: Without = NOBODY) -> Hosts:
        if reservation := self.cluster.reservations.get(demand.queue):
            return self.calendar.inside(reservation, without)
        return self.calendar.outlook(start, end, without)

    def _place(self, demand: Demand, hosts: Hosts) -> list[Chunk] | None:
        need, _, areas = self._prepared(demand)
        return next(filter(None, (place(self.cluster, a.of(hosts), need) for a in areas)), None)

    def _prepared(self, demand: Demand) -> tuple[Need, Area, list[Area]]:
        """The job's need, its queue's area, and the areas to try."""
        if demand not in self._needs:
            cluster, need = self.cluster, Need.of(demand, self.cluster.resources)
            if demand.queue not in self._homes:
                self._homes[demand.queue] = home_area(cluster, demand.queue)
            home = self._homes[demand.queue]
            areas = [home]
            if keys := set_keys(cluster, demand.queue, need):
                sets = placement_sets(cluster, home, keys)
                may_span = not need.place.group and cluster.sched["do_not_span_psets"] != "True"
                areas = [area for area in sets if place(cluster, area.of(self._empty), need)]
                areas = areas or ([home] if may_span else [])
            self._needs[demand] = need, home, areas
        return self._needs[demand]

    def _diagnose(self, demand: Demand) -> Reason:
        need, home, areas = self._prepared(demand)
        hosts, empty = self._hosts(demand, *self._present), self._empty
        if demand.queue in self.cluster.reservations:
            empty = emptied(hosts)
        if not areas:
            details = ("No placement set is big enough for it, and it may not span several.",)
            text = "can't fit in the largest placement set, and can't span psets"
            return Reason("sets", text, never=True, details=details)
        reason = diagnose(self.cluster, home.of(hosts), home.of(empty), need)
        if areas[0] is not home and place(self.cluster, home.of(hosts), need):
            details = ("There is room for it, but not within one placement set.",)
            text = f"Placement set {areas[0].label} has too few free resources"
            return replace(reason, kind="nodes", text=text, figures="", details=details)
        return reason

    def _conflict(self, chunks: list[Chunk], duration: float) -> Reason:
        vnodes = set(vnodes_of(chunks))
        ahead = [b for b in self.calendar.bookings if b.start < self.now + duration]
        booking = min(
            ahead or self.calendar.bookings, key=lambda b: (vnodes.isdisjoint(b.amounts), b.start)
        )
        details = [f"There is room now, but it is kept for {booking.name}."]
        if booking.start > self.now:
            details = [
                f"There is room now, but {booking.name} needs it from {ctime(booking.start)}."
            ]
            details.append("It would start now with a walltime that ends by then.")
        return Reason(
            "calendar", "Job would conflict with reservation or top job", details=tuple(details)
        )


def _stopped(cluster: Cluster, queue: str) -> Reason:
    if reservation := cluster.reservations.get(queue):
        details = (f"Its reservation begins at {ctime(reservation.start)}.",)
    else:
        details = (f"The queue is stopped; qstart {queue} starts it.",)
    return Reason("queue", "Queue not started.", details=details)
