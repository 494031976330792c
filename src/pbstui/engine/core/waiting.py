"""The jobs that could start, in lines: jobs that ask for the same share a line and its verdict."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from typing import NamedTuple

from pbstui.engine.core.job import Job
from pbstui.model.values import Value

_AFTER_ITS_SUBJOBS = 1 << 62


class Demand(NamedTuple):
    """All that the scheduler knows of a job."""

    queue: str
    priority: int
    owner: str
    schedselect: str
    resources: tuple[tuple[str, Value], ...]
    failed_on: tuple[str, ...]

    @classmethod
    def of(cls, job: Job) -> "Demand":
        return cls(
            job.queue,
            int(job["Priority"]),
            job.owner,
            str(job["schedselect"]),
            tuple(sorted(job.resources.items())),
            tuple(job.failed_on),
        )


class Ticket(NamedTuple):
    """A place in a line. Older jobs come first, and retried subjobs before new ones."""

    rank: int
    subrank: int
    job: str


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a job waits."""

    kind: str
    text: str  # PBS's words
    figures: str = ""  # the part of the comment that moves with the load
    never: bool = False
    details: tuple[str, ...] = ()  # plain words
    nodes: tuple[tuple[str, int], ...] = ()  # how many vnodes fail on what

    @property
    def comment(self) -> str:
        verdict = "Can Never Run" if self.never else "Not Running"
        return f"{verdict}: {self.text} {self.figures}".rstrip()


@dataclass(eq=False, slots=True)
class Line:
    demand: Demand
    tickets: list[Ticket] = field(default_factory=list)
    verdict: Reason | None = None

    def after(self, ticket: Ticket) -> Ticket | None:
        position = bisect_right(self.tickets, ticket)
        return self.tickets[position] if position < len(self.tickets) else None


class Waiting:
    def __init__(self) -> None:
        self.lines: dict[Demand, Line] = {}
        self._places: dict[str, tuple[Line, Ticket]] = {}

    def line_of(self, job_id: str) -> Line | None:
        return self._places[job_id][0] if job_id in self._places else None

    def put(self, job: Job) -> None:
        demand = Demand.of(job)
        subrank = _AFTER_ITS_SUBJOBS if job.index is None else job.index
        ticket = Ticket(int(job["queue_rank"]), subrank, job.id)
        if self._places.get(job.id) == (self.lines.get(demand), ticket):
            return
        self.discard(job.id)
        if demand not in self.lines:
            self.lines[demand] = Line(demand)
        insort(self.lines[demand].tickets, ticket)
        self._places[job.id] = self.lines[demand], ticket

    def discard(self, job_id: str) -> None:
        if job_id in self._places:
            line, ticket = self._places.pop(job_id)
            del line.tickets[bisect_left(line.tickets, ticket)]
            if not line.tickets:
                del self.lines[line.demand]
