"""The parts of the cluster that a job is kept to: its queue's own nodes, and placement sets."""

from dataclasses import dataclass, replace
from functools import cached_property

from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.ledger import Stock
from pbstui.engine.scheduler.calendar import View
from pbstui.engine.scheduler.needs import Need
from pbstui.engine.scheduler.placement import Hosts
from pbstui.model.values import split_list


@dataclass(frozen=True, eq=False)
class Area:
    label: str  # of a placement set, such as "switch=a"
    stocks: list[Stock] | None  # None: every vnode

    @cached_property
    def _members(self) -> tuple[set[str], dict[str, None]]:
        stocks = self.stocks or []
        return {stock.name for stock in stocks}, dict.fromkeys(stock.host for stock in stocks)

    def of(self, hosts: Hosts) -> Hosts:
        if self.stocks is None:
            return hosts
        vnodes, own_hosts = self._members

        def marked(stock: Stock) -> Stock:
            return stock if stock.name in vnodes else replace(stock, usable=False, total={})

        return View(hosts, [host for host in own_hosts if host in hosts], marked)


_EVERYWHERE = Area("", None)


def home_area(cluster: Cluster, queue: str) -> Area:
    """A queue that has nodes of its own uses only those, and no other queue does."""
    stocks = cluster.ledger.stocks.values()
    tied = {stock.queue for stock in stocks}
    if tied <= {""} or queue in cluster.reservations:
        return _EVERYWHERE
    return Area("", [stock for stock in stocks if stock.queue == (queue if queue in tied else "")])


def set_keys(cluster: Cluster, queue: str, need: Need) -> list[str]:
    """The resources whose values make the job's placement sets."""
    if need.place.group:
        return [need.place.group]
    server = cluster.server
    if server.attrs.get("node_group_enable") != "True" or queue in cluster.reservations:
        return []
    own = cluster.queues[queue].attrs if queue in cluster.queues else {}
    return split_list(own.get("node_group_key", server.attrs.get("node_group_key", "")))


def placement_sets(cluster: Cluster, home: Area, keys: list[str]) -> list[Area]:
    """The smallest first, so that the large ones stay whole for jobs that need them."""
    members: dict[str, list[Stock]] = {}
    unset = [] if cluster.sched["only_explicit_psets"] == "True" else [""]
    for key in keys:
        for stock in cluster.ledger.stocks.values() if home.stocks is None else home.stocks:
            for value in split_list(stock.available.get(key, "")) or unset:
                members.setdefault(f"{key}={value}", []).append(stock)

    def size(area: Area) -> tuple[float, ...]:
        stocks = area.stocks or []
        return tuple(sum(stock.total.get(name, 0) for stock in stocks) for name in ("ncpus", "mem"))

    return sorted((Area(label, stocks) for label, stocks in members.items()), key=size)
