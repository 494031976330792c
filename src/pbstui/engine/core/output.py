"""Getting a run's output to where the job asked for it."""

from pbstui.engine.core import mail
from pbstui.engine.core.cluster import Cluster
from pbstui.engine.core.edits import STREAM_PATHS
from pbstui.engine.core.job import Job, Run
from pbstui.engine.core.step import Deliver, Step
from pbstui.model.values import Value
from pbstui.protocol.agent import Stream

_SUFFIXES = {"stdout": "OU", "stderr": "ER"}


def streams(job: Job) -> list[Stream]:
    joined: dict[Value, list[Stream]] = {"oe": ["stdout"], "eo": ["stderr"]}
    return joined.get(job["Join_Path"], ["stdout", "stderr"])


def destination(cluster: Cluster, job: Job, stream: Stream) -> tuple[str | None, str]:
    """The host, which is None for the head node, and the path."""
    host, _, path = str(job[STREAM_PATHS[stream]]).partition(":")
    is_head = cluster.hosts[host].local if host in cluster.hosts else host in cluster.aliases
    return None if is_head or host == cluster.name else host, path


def send(step: Step, job: Job, run: Run) -> None:
    """Start the deliveries that are still open. A repeat writes the same bytes again."""
    for stream, output in list(run.outputs.items()):
        host, path = destination(step.cluster, job, stream)
        if host is not None and not step.cluster.is_up(host):
            note_result(step, job, run, stream, f"{host} is not a node that is up")
            continue
        offset, umask = job.delivered.get(stream, 0), int(str(job.attrs.get("umask", 77)), 8)
        step.do(
            Deliver(
                run.primary,
                job.id,
                run.number,
                stream,
                output,
                job.owner,
                host,
                path,
                offset,
                umask,
            )
        )


def note_result(step: Step, job: Job, run: Run, stream: Stream, failure: str) -> None:
    output = run.outputs.pop(stream)
    step.save(job)
    if not failure:
        job.delivered[stream] = job.delivered.get(stream, 0) + output["size"]
        return
    run.undelivered.append(stream)
    kept = f"{step.cluster.hosts[run.primary].undelivered}/{job.id}.{_SUFFIXES[stream]}"
    text = (
        f"{stream} undelivered to {job[STREAM_PATHS[stream]]}: {failure};"
        f" it is kept at {run.primary}:{kept}"
    )
    step.record(job, "undelivered", text, stream=stream, node=run.primary, path=kept)
    mail.files_left(step, job, run.primary, text)
