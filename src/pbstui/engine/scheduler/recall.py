"""What one pass leaves for those that follow within the same second.

Jobs can end hundreds of times a second. A line that found no room need not be looked at again
unless something has come free on a host that it could use.
"""

from dataclasses import dataclass, field

from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.ledger import Booking
from pbstui.engine.core.waiting import Line
from pbstui.engine.scheduler.placement import might_take
from pbstui.engine.scheduler.shapes import Shape


@dataclass
class Findings:
    second: int = 0
    returns: int = 0  # the ledger's count when the pass began
    is_complete: bool = False
    full: dict[Shape, set[Line]] = field(default_factory=dict)  # the lines that found no room
    bookings: dict[Booking, tuple[Line, bool]] = field(default_factory=dict)  # True: a promise


def recall(cluster: Cluster, now: int) -> Findings:
    """What still holds of the last pass's findings. The new pass adds its own."""
    ledger, findings = cluster.ledger, Findings(now, cluster.ledger.returns)
    last = cluster.memo.get("findings", Findings)
    cluster.memo.put("findings", findings)
    if last.second != now or not last.is_complete:
        return findings
    freed = [host for host, count in ledger.last_return.items() if count > last.returns]
    full = {
        shape: lines
        for shape, lines in last.full.items()
        if not any(
            might_take(ledger.by_host, host, shape.need.place.sharing, chunk)
            for host in freed
            if host in ledger.by_host
            for chunk in shape.need.chunks
        )
    }
    # If a protected job has gone or may move, the next in order has to be found among all lines.
    for booking, (line, _) in last.bookings.items():
        if cluster.waiting.line_of(booking.name) is not line or not any(
            line in s for s in full.values()
        ):
            return findings
    findings.full, findings.bookings = full, dict(last.bookings)
    return findings
