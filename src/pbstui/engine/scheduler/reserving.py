"""Finding vnodes for a reservation."""

from pbstui.engine.core.allocation import Chunk
from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.objects import Reservation
from pbstui.engine.core.waiting import Demand, Reason
from pbstui.engine.scheduler.planner import Planner
from pbstui.model.attributes import under


def room_for(cluster: Cluster, reservation: Reservation, now: int) -> list[Chunk] | Reason:
    """It may take nothing from running jobs, other reservations or a promised start."""
    planner = Planner(cluster, now, ignoring=reservation.name)
    for booking in cluster.promises.values():
        if cluster.waiting.line_of(booking.name):
            planner.calendar.book(booking)
    resources = tuple(sorted(under("Resource_List", reservation.attrs).items()))
    select = str(reservation.attrs["schedselect"])
    place = str(reservation.attrs["Resource_List.place"])
    demand = Demand("", 0, reservation.owner, "", "", select, place, resources, ())
    return planner.room_between(demand, max(reservation.start, now), reservation.end)
