"""One pass over the waiting jobs: by queue priority, then job priority, then age."""

from collections.abc import Iterator
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from pbstui.engine.core import arrays
from pbstui.engine.core.allocation import Chunk
from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.job import Job
from pbstui.engine.core.waiting import Demand, Line, Reason, Ticket
from pbstui.engine.scheduler.diagnosis import diagnose, emptied
from pbstui.engine.scheduler.needs import Need
from pbstui.engine.scheduler.placement import Hosts, place, still_fits
from pbstui.model.states import Substate


class Start(NamedTuple):
    job: Job  # for an array: its next subjob
    chunks: list[Chunk]
    sharing: str


class Resume(NamedTuple):
    job: Job


class Wait(NamedTuple):
    line: Line
    reason: Reason | None  # None: nothing but their arrays holds these jobs back


Decision = Start | Resume | Wait


def schedule(cluster: Cluster) -> Iterator[Decision]:
    """Each decision rests on the cluster as it is at that moment, so it must be carried out before
    the next is asked for. Other work may be done between two decisions."""
    for job in list(cluster.suspended.values()):
        if job.substate is Substate.AWAITING_RESUME and job.run and still_fits(cluster, job.run):
            yield Resume(job)
    if cluster.server["scheduling"] == "True":
        yield from Pass(cluster).run()


class Pass:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @cached_property
    def _empty(self) -> Hosts:
        return emptied(self.cluster.ledger.by_host)

    def run(self) -> Iterator[Decision]:
        cluster = self.cluster
        lines = list(cluster.waiting.lines.values())
        turns = [(*self.turn(line), n) for n, line in enumerate(lines)]
        heapify(turns)
        while turns:
            priority, ticket, n = heappop(turns)
            line = lines[n]
            following: Ticket | None = ticket
            if cluster.waiting.line_of(ticket.job) is line and not arrays.gate(
                cluster, job := cluster.jobs[ticket.job]
            ):
                decision = self.decide(line.demand)
                if isinstance(decision, Reason):
                    yield Wait(line, decision)
                    continue
                yield Start(job, *decision)
            else:
                following = line.after(ticket)
            if following:
                heappush(turns, (priority, following, n))
            else:
                yield Wait(line, None)

    def decide(self, demand: Demand) -> tuple[list[Chunk], str] | Reason:
        cluster = self.cluster
        if cluster.queues[demand.queue].attrs.get("started") != "True":
            details = (f"The queue {demand.queue} is stopped.",)
            return Reason("queue", "Queue not started.", details=details)
        return self.fit(demand)

    def fit(self, demand: Demand) -> tuple[list[Chunk], str] | Reason:
        """The chunks and how they are shared, whatever the policy says."""
        cluster, need = self.cluster, Need.of(demand, self.cluster.resources)
        if chunks := place(cluster, cluster.ledger.by_host, need):
            return chunks, need.place.sharing
        return diagnose(cluster, cluster.ledger.by_host, self._empty, need)

    def turn(self, line: Line) -> tuple[tuple[int, int], Ticket]:
        """A sort key that puts first the line whose first job is next."""
        queue = self.cluster.queues[line.demand.queue]
        return (-int(queue.attrs.get("Priority", 0)), -line.demand.priority), line.tickets[0]
