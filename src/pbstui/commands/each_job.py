"""One request for each job on the command line, and the errors that name a job."""

from __future__ import annotations

from collections.abc import Callable

from pbstui.commands.job_request import blame_option
from pbstui.commands.options import Arguments, UsageError
from pbstui.commands.program import complain
from pbstui.model.errors import Code, PbsError
from pbstui.model.jobid import JobId
from pbstui.protocol.client import Client

Wording = Callable[[PbsError, str], str]


def message_then_id(error: PbsError, job_id: str) -> str:
    return f"{error.message} {job_id}"


def usual_wording(error: PbsError, job_id: str) -> str:
    """Only qdel and qstat say which job has finished."""
    if error.code is Code.FINISHED:
        return error.message
    return message_then_id(error, job_id)


def for_each_job(
    command: str,
    jobs: list[str],
    act: Callable[[Client, str], object],
    wording: Wording = usual_wording,
) -> int:
    """Act on every job, whatever happens to the others. The status is the last failure's."""
    if not jobs:
        raise UsageError(hint="name at least one job")
    status = 0
    with Client(command) as engine:
        for job in jobs:
            status = try_job(engine, job, act, wording) or status
    return status


def try_job(
    engine: Client, job: str, act: Callable[[Client, str], object], wording: Wording
) -> int:
    """Act on one job, report a refusal, and return the exit status."""
    try:
        job_id = JobId.parse(job)
    except ValueError as error:
        complain(f"{engine.via}: {error}", "a job id looks like 12, 12.head, '12[]' or '12[3]'")
        return 1
    try:
        act(engine, job)
    except PbsError as error:
        blame_option(error)
        named = error.subject if error.subject[:1].isdigit() else full_id(engine, job_id)
        ending = f"tracejob '{named}' tells how it ended" if error.code is Code.FINISHED else ""
        complain(f"{engine.via}: {wording(error, named)}", error.hint or ending)
        return error.exit_status
    return 0


def full_id(engine: Client, job_id: JobId) -> str:
    return str(job_id._replace(server=engine.call("about")["server"]))


def is_forced(arguments: Arguments) -> bool:
    """Whether `-W force` was given."""
    if set(arguments.values("W")) - {"force"}:
        raise UsageError("illegal -W value", "the only one is -W force")
    return "W" in arguments
