"""Whether a queue takes a job: its state, its access lists and its limits."""

from itertools import chain

from pbstui.engine.core.access import is_listed
from pbstui.engine.core.caps import Cap, caps_on
from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.job import Job
from pbstui.engine.core.objects import Queue
from pbstui.engine.core.waiting import Demand
from pbstui.model.attributes import under
from pbstui.model.errors import Code, PbsError
from pbstui.model.limits import ENTITIES


def open_queue(cluster: Cluster, name: str) -> Queue:
    """The queue that takes a job sent to `name`, or to none."""
    if not name.partition("@")[0]:
        if "default_queue" not in cluster.server.attrs:
            raise PbsError(Code.NO_DEFAULT_QUEUE, hint="name one with -q; qstat -Q lists them")
        name = f"{cluster.server['default_queue']}{name}"
    queue = cluster.queue(name)
    if queue.attrs.get("enabled") != "True":
        hint = f"an operator can open it: qenable {queue.name}"
        raise PbsError(Code.QUEUE_DISABLED, hint=hint, subject="queue")
    return queue


def check_entry(cluster: Cluster, job: Job, *, is_routed: bool = False) -> None:
    """`job` is as it would be in its new queue."""
    queue = cluster.queues[job.queue]
    if queue.attrs.get("from_route_only") == "True" and not is_routed:
        hint = f"{queue.name} takes jobs only from routing queues"
        raise PbsError(Code.QUEUE_DENIED, hint=hint, subject="queue")
    for kind, name in (("user", job.owner), ("group", str(job["egroup"]))):
        entries = queue.attrs.get(f"acl_{kind}s", "")
        if queue.attrs.get(f"acl_{kind}_enable") == "True" and not is_listed(
            cluster, entries, name, str(job["Submit_Host"])
        ):
            hint = f"the {kind} {name} is not in the acl_{kind}s of {queue.name}"
            raise PbsError(Code.UNAUTHORIZED, hint=hint, subject="queue")
    limit = int(queue.attrs.get("max_array_size", cluster.server["max_array_size"]))
    if job.progress and len(job.progress.submitted) > limit:
        hint = f"max_array_size is {limit}"
        raise PbsError(Code.ARRAY_TOO_BIG, hint=hint, subject="array_indices_submitted")
    check_bounds(cluster, job)
    check_room(cluster, job)


def check_bounds(cluster: Cluster, job: Job) -> None:
    queue, asked = cluster.queues[job.queue], job.resources
    for setting, sign in (("resources_max", 1), ("resources_min", -1)):
        bounds = under(setting, cluster.server.attrs) | under(setting, queue.attrs)
        if "walltime" in bounds:
            bounds |= dict.fromkeys(("min_walltime", "max_walltime"), bounds["walltime"])
        for name in sorted(bounds.keys() & asked.keys()):
            kind, value, bound = cluster.resources[name].kind, asked[name], bounds[name]
            excess = sign * (kind.amount(value) - kind.amount(bound)) if kind.is_quantity else 1
            if value != bound and excess > 0:
                hint = f"it asks for {name}={value}, and {setting} in {queue.name} is {bound}"
                raise PbsError(Code.OVER_LIMIT, hint=hint, subject=f"Resource_List.{name}")


def check_room(cluster: Cluster, job: Job) -> None:
    """Whether the job fits under the limits on queued jobs, in the place of what it is now."""
    demand, census = Demand.of(job), cluster.census
    for limit in ("max_queued", "queued_jobs_threshold"):
        for cap in caps_on(cluster, demand, limit):
            members = [job.id, *(each.id for each in cluster.subjobs.get(job.number, {}).values())]
            own = [
                entry for entry in census.entries(members) if limit == "max_queued" or not entry[0]
            ]
            count = sum(n for *_, n in own) or (len(job.progress.unborn) if job.progress else 1)
            others = chain(
                census.idle.items(), census.running.items() if limit == "max_queued" else ()
            )
            taken = cap.taken_by(others) - cap.taken_by(entry[1:] for entry in own)
            if taken + count * cap.amount(demand) > cap.limit:
                raise NoRoomError(cap, is_hopeless=count * cap.amount(demand) > cap.limit)


class NoRoomError(PbsError):
    def __init__(self, cap: Cap, is_hopeless: bool) -> None:
        code = Code.TOO_MUCH_QUEUED if cap.resource else Code.TOO_MANY_QUEUED
        super().__init__(code, _no_room(cap), hint=f"{cap.setting} allows no more", subject="queue")
        self.is_hopeless = is_hopeless  # it would not fit even if it were alone


def _no_room(cap: Cap) -> str:
    where, entity = f"queue {cap.queue}" if cap.queue else "complex", ENTITIES[cap.entity]
    if cap.resource:
        whose = f"per-{entity} " if cap.is_generic else f"{entity} {cap.name}'s "
        whose = "" if cap.entity == "o" else whose
        return f"would exceed {whose}limit on resource {cap.resource.name} in {where}"
    state = " in 'Q' state" if cap.setting.startswith("queued_") else ""
    if cap.is_generic:
        where = "queue generic" if cap.queue and cap.entity == "u" else where  # PBS's own words
        return f"would exceed {where}'s per-{entity} limit" + (state and f" of jobs{state}")
    whose = "" if cap.entity == "o" else f" for {entity} {cap.name}"
    return f"Maximum number of jobs{state}{whose} already in {where}"
