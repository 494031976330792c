"""Defining, changing and deleting custom resources."""

from collections.abc import Iterator, Sequence

from pbstui.engine.core import nodes
from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.hook_events import configure_agents
from pbstui.engine.core.objects import CustomResource, Queue, Server, Vnode
from pbstui.engine.core.setting_changes import Change, Verb, changed, checked_name
from pbstui.engine.core.step import Step
from pbstui.model.errors import Code, PbsError
from pbstui.model.resources import BUILT_IN, Resource
from pbstui.model.settings import RESOURCE
from pbstui.model.values import Kind


def find_custom_resource(cluster: Cluster, name: str) -> CustomResource:
    if name not in cluster.custom_resources:
        if name in BUILT_IN:
            raise PbsError(Code.INVALID_REQUEST, hint=f"{name} is built in")
        raise PbsError(Code.UNKNOWN_RESOURCE)
    return cluster.custom_resources[name]


def define(cluster: Cluster, custom: CustomResource) -> None:
    cluster.custom_resources[custom.name] = custom
    cluster.resources[custom.name] = BUILT_IN.get(custom.name) or _definition(custom)


def manage_resource(step: Step, verb: Verb, name: str, changes: Sequence[Change]) -> None:
    cluster = step.cluster
    # OpenPBS leaves ngpus for sites to define, so their set-up scripts do.
    if verb == "create" and name in cluster.resources and name != "ngpus":
        raise PbsError(Code.DUPLICATE, hint=f"the resource {name} exists")
    is_new = verb == "create"
    old = CustomResource(checked_name(name)) if is_new else find_custom_resource(cluster, name)
    new = CustomResource(name, changed(step, RESOURCE, old.attrs, verb, changes))
    definition = _definition(new)
    if not is_new and name not in BUILT_IN:
        _check_unused(cluster, name, verb != "delete" and definition.kind != _definition(old).kind)
    if verb == "delete":
        _delete_resource(step, old)
    elif {"n", "f", "q"} & set(definition.flags) and not definition.kind.is_quantity:
        raise PbsError(Code.BAD_VALUE, hint="only a long, float or size can be used up")
    elif definition.consumable and not definition.in_chunk:
        raise PbsError(Code.BAD_VALUE, hint="the flags n and f need h as well")
    else:
        define(cluster, new)
        step.save_object(new)
    step.rearrange()
    configure_agents(step)


def _delete_resource(step: Step, custom: CustomResource) -> None:
    cluster, name = step.cluster, custom.name
    del cluster.custom_resources[name]
    step.drop_object(custom)
    if name in BUILT_IN:
        return
    for holder, setting in list(_settings_of(cluster, name)):
        del holder.attrs[setting]
        step.save_object(holder)
    for host in cluster.hosts.values():
        nodes.restock(step, host)
    del cluster.resources[name]


def _check_unused(cluster: Cluster, name: str, by_settings_too: bool) -> None:
    for reservation in cluster.reservations.values():
        if f":{name}=" in str(reservation.attrs["schedselect"]):
            raise PbsError(Code.RESOURCE_BUSY, hint=f"{reservation.id} uses it")
    for job in cluster.jobs.values():
        parts = job.run.parts.values() if job.run else ()
        if (
            f"Resource_List.{name}" in job.attrs
            or f":{name}=" in str(job["schedselect"])
            or any(name in part.used for part in parts)
        ):
            raise PbsError(Code.RESOURCE_BUSY, "Resource busy on job", hint=f"{job.id} uses it")
    for holder, setting in _settings_of(cluster, name) if by_settings_too else ():
        raise PbsError(Code.RESOURCE_BUSY, hint=f"first unset {setting} on {holder.name}")


def _settings_of(cluster: Cluster, resource: str) -> Iterator[tuple[Server | Queue | Vnode, str]]:
    holders: list[Server | Queue | Vnode] = [cluster.server, *cluster.queues.values()]
    for holder in (*holders, *cluster.vnodes.values()):
        for setting in holder.attrs:
            if setting.partition(".")[2] == resource:
                yield holder, setting


def _definition(custom: CustomResource) -> Resource:
    attrs = {**RESOURCE.defaults, **custom.attrs}
    return Resource(custom.name, Kind(attrs["type"]), str(attrs.get("flag", "")))
