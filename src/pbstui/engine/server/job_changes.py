"""Requests that make or change jobs. Where there are hooks, they run before the core's step."""

import asyncio
import grp
import pwd
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from pbstui.engine.core import (
    admission,
    alteration,
    arrays,
    control,
    dispatch,
    hook_results,
    moves,
    release,
    submission,
)
from pbstui.engine.core.access import require_control
from pbstui.engine.core.allocation import exec_vnode
from pbstui.engine.core.alteration import Alteration
from pbstui.engine.core.edits import parse_edits
from pbstui.engine.core.hook_events import hooks_for, server_event
from pbstui.engine.core.job import Job, Payload, Run
from pbstui.engine.core.job_status import job_status
from pbstui.engine.core.submission import Draft
from pbstui.engine.core.targets import Target, full_id
from pbstui.engine.engine import Engine
from pbstui.engine.pacing import decide
from pbstui.engine.scheduler import manual
from pbstui.engine.scheduler.explanation import could_start
from pbstui.engine.server import lookup
from pbstui.engine.server.groups import chosen_group
from pbstui.engine.server.operations import Call, operation
from pbstui.model.errors import Code, PbsError
from pbstui.model.states import State
from pbstui.protocol.frames import Frame
from pbstui.protocol.hooks import HookEvent, HookOutcome

# A request is safe once committed. Its reply waits this long for the nodes to have acted too.
_PATIENCE = 30


@operation("submit", writes=True)
async def submit(
    call: Call,
    workdir: str,
    script: str | None = None,
    program: list[str] | None = None,
    attributes: dict[str, str] | None = None,
    variables: dict[str, str] | None = None,
    arguments: str = "",
) -> str:
    payload = Payload(script, program, variables or {})
    draft = Draft(payload, workdir, _primary_group(call.actor.user), arguments)
    submission.prepare(call.cluster, call.actor, draft, attributes or {})
    return await _enqueue(call, draft)


@operation("resubmit", writes=True)
async def resubmit(call: Call, job: str, indices: str | None = None) -> str:
    old = await lookup.visible(call, job)
    if call.actor.user != old.owner:
        hint = f"the new job would be yours, but its script belongs to {old.owner}"
        raise PbsError(Code.UNAUTHORIZED, hint=hint, subject=old.id)
    whole = await lookup.visible(call, old.array_id) if old.index is not None else old
    await call.engine.journal.committed()
    payload = (await call.engine.store.payloads([old.number]))[old.number]
    typed = submission.as_typed(call.cluster, whole)
    if indices or old.index is not None:
        typed["array_indices_submitted"] = indices or str(old.index)
    arguments = str(whole.attrs.get("Submit_arguments", ""))
    draft = Draft(payload, payload.variables["PBS_O_WORKDIR"], str(whole["egroup"]), arguments)
    submission.prepare(call.cluster, call.actor, draft, typed)
    return await _enqueue(call, draft)


@operation("alter", writes=True)
async def alter(
    call: Call, job: str, attributes: dict[str, str], workdir: str = "", check: bool = False
) -> Frame:
    cluster = call.cluster
    subject = alteration.alterable(call.target(job))
    wanted = Alteration(parse_edits(cluster, call.actor.role, attributes), workdir)
    outcomes: list[HookOutcome] = []
    if not check and hooks_for(cluster, "modifyjob"):
        wanted.finished = await lookup.finished_prerequisites(
            call.engine, wanted.edits.get("depend")
        )
        alteration.plan(call.step(), subject, wanted)
        event = server_event(cluster, "modifyjob", call.actor)
        event["job"] = {"id": subject.id} | {k: v for k, v in wanted.edits.items() if v is not None}
        [event["job_o"]] = await call.engine.with_variables([job_status(cluster, subject)])
        outcomes = await _consult(call, event, subject.id)
        added = hook_results.alteration_from(cluster, outcomes, subject.id)
        wanted = Alteration(wanted.edits | added.edits, workdir, added.variables, added.hooks)
    wanted.finished = await lookup.finished_prerequisites(call.engine, wanted.edits.get("depend"))
    subject = call.target(job).job
    done = (alteration.plan if check else alteration.alter)(call.step(), subject, wanted)
    return {"changes": done.changes}


@operation("move", writes=True)
async def move(call: Call, job: str, queue: str) -> None:
    cluster = call.cluster
    subject = moves.movable(call.target(job))
    queue = admission.open_queue(cluster, queue).name
    added = Alteration({})
    if hooks_for(cluster, "movejob"):
        event = server_event(cluster, "movejob", call.actor)
        status = job_status(cluster, subject) | {"queue": queue}
        event["src_queue"] = subject.queue
        [event["job"]] = await call.engine.with_variables([status])
        outcomes = await _consult(call, event, subject.id)
        added = hook_results.alteration_from(cluster, outcomes, subject.id)
        queue = str(added.edits.pop("queue", queue))
    target, step = call.target(job), call.step()
    alteration.plan(step, target.job, added)
    moves.move(step, target, queue)
    if added.edits or added.variables:
        alteration.alter(step, target.job, added)


@operation("order", writes=True)
async def order(call: Call, job: str, other: str) -> None:
    moves.swap(call.step(), call.target(job), call.target(other))


@operation("hold", writes=True)
async def hold(call: Call, job: str, types: str = "u") -> Frame:
    target = call.target(job)
    control.hold(call.step(), target, types)
    return {"id": str(target.id), "holds": target.job.holds}


@operation("release", writes=True)
async def release_holds(call: Call, job: str, types: str = "u") -> Frame:
    target = call.target(job)
    return {"id": str(target.id), "holds": control.release_holds(call.step(), target, types)}


@operation("delete", writes=True)
async def delete(call: Call, job: str, force: bool = False, history: bool = False) -> None:
    job_id = full_id(call.cluster, job)
    if not history or job_id.subscript:
        control.delete(call.step(), call.target(job), force)
        return
    found = await lookup.visible(call, job)
    require_control(call.actor, found.owner, found.id)
    if found.state is not State.FINISHED:
        control.delete(call.step(), call.target(job), force)
    erasure = call.engine.spawn(_erase(call.engine, found))
    await asyncio.wait([erasure], timeout=_PATIENCE)


@operation("rerun", writes=True)
async def rerun(call: Call, job: str, force: bool = False) -> None:
    target = call.target(job)
    before = [(each, each.run) for each in target.jobs if each.run]
    control.rerun(call.step(), target, force)
    await _settled(call, target.job.id, lambda: all(_is_over(*pair) for pair in before))


@operation("signal", writes=True)
async def signal(call: Call, job: str, signal: str) -> None:
    control.signal(call.step(), call.target(job), signal)


@operation("run", writes=True)
async def run(call: Call, job: str, where: str | None = None) -> None:
    target = call.target(job)
    if not target.id.is_range:
        await _run_one(call, target, where)
        return
    waiting = [each.index for each in target.subjobs if each.state is State.QUEUED]
    if not waiting and not target.unborn:
        raise target.refusal(Code.BAD_STATE, "none of these subjobs is queued")
    for index in chain(waiting, target.unborn):
        assert index is not None
        await _run_one(call, call.target(str(target.id.subjob(index))), where)
        await asyncio.sleep(0)


@operation("release_nodes", writes=True)
async def release_nodes(
    call: Call,
    job: str,
    nodes: list[str] | None = None,
    all: bool = False,
    keep: str | int | None = None,
    check: bool = False,
) -> Frame:
    cluster = call.cluster
    subject, run = release.releasable(call.target(job))
    choice = release.Choice(nodes, all, None if keep is None else str(keep))
    vnodes = release.choose(cluster, run, choice)
    kept = release.remaining(cluster, run, vnodes)
    result = {"released": vnodes, "exec_vnode": exec_vnode(kept)}
    if check:
        return result | {"could_start": could_start(cluster, subject, run, kept)}
    control.release_nodes(call.step(), subject, run, vnodes)
    releases = len(run.releases)
    if not any(cluster.contacts[host].cause for host in run.parts if host in cluster.hosts):
        await _settled(call, subject.id, lambda: run.phases_recorded >= releases)
    return result


async def _enqueue(call: Call, draft: Draft) -> str:
    cluster = call.cluster
    outcomes: list[HookOutcome] = []
    if hooks_for(cluster, "queuejob"):
        event = server_event(cluster, "queuejob", call.actor)
        event["job"] = {"id": "", **draft.typed, "Variable_List": draft.payload.variables}
        event["job"]["Job_Owner"] = call.actor.who
        outcomes = await _consult(call, event)
        for outcome in outcomes:
            added = hook_results.alteration_from(cluster, [outcome], "")
            draft.edit(cluster, added.edits, added.variables)
    if listed := str(draft.attrs.get("group_list", "")):
        draft.group = await asyncio.to_thread(
            chosen_group, call.actor.user, listed, cluster.aliases
        )
    finished = await lookup.finished_prerequisites(call.engine, draft.attrs.get("depend"))
    step = call.step()
    job = submission.submit(step, draft, finished)
    for outcome in outcomes:
        hook_results.note(step, outcome, cluster.name, job.id)
        hook_results.note_queuejob_edits(step, job, outcome)
    return job.id


async def _consult(call: Call, event: HookEvent, job_id: str = "") -> list[HookOutcome]:
    """Run an event's hooks, and refuse the request unless they all accept it."""
    outcomes = await call.engine.hooks.run(hooks_for(call.cluster, event["type"]), event)
    error = hook_results.refusal(outcomes)
    # The messages about a new job wait until it has a history.
    for outcome in outcomes if job_id or error else ():
        hook_results.note(call.step(), outcome, call.cluster.name, job_id)
    if error:
        error.subject = job_id
        raise error
    return outcomes


async def _run_one(call: Call, target: Target, where: str | None) -> None:
    job = manual.runnable(call.cluster, call.actor, target)
    placement = manual.locate(call.cluster, job, where)
    step = call.step()
    if target.unborn:
        job = arrays.bear(step, target.job, target.unborn.first)
    step.record(job, "note", "started by hand")
    offer = dispatch.dispatch(step, job, *placement)
    if offer and (error := await decide(call.engine, offer, call.actor)):
        message = f"Failed to run: {error.message} ({error.code:d})"
        raise PbsError(error.code, message, hint=error.hint, subject=job.id)


async def _erase(engine: Engine, job: Job) -> None:
    await engine.feed.follow(job.id, lambda: job.state is State.FINISHED)
    await engine.journal.committed()
    await engine.accounting.secure()
    await engine.store.purge([job.number])


async def _settled(call: Call, job_id: str, condition: Callable[[], bool]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            await call.engine.feed.follow(job_id, condition)


def _is_over(job: Job, run: Run) -> bool:
    return job.run is not run or job.state is State.FINISHED


def _primary_group(user: str) -> str:
    try:
        gid = pwd.getpwnam(user).pw_gid
    except KeyError:
        raise PbsError(Code.BAD_USER, hint=f"the head node has no user {user}") from None
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)
