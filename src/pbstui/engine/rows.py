"""The database's format: its tables, and how jobs, settings and events become rows."""

from typing import get_args

from pbstui.engine.codec import encode
from pbstui.engine.core.job import Job
from pbstui.engine.core.objects import Managed
from pbstui.engine.core.step import Changes, Event
from pbstui.model.states import State

FORMAT = 1
WHOLE = -1  # the `subjob` column of a plain job or an array


def _rows_of(table: str, width: int) -> str:
    columns = ", ".join(f"json_extract(value, '$[{column}]')" for column in range(width))
    # With an OFFSET, SQLite spells out each row once, and not once for each of its columns.
    return f"SELECT {columns} FROM (SELECT value FROM json_each(NEW.{table}) LIMIT -1 OFFSET 0)"


# A commit is one insert into `batch`, of each table's rows as JSON. That is one transaction and one
# trip to the database's thread; row by row, that thread would wait for the interpreter each time.
SCHEMA = f"""
BEGIN;
CREATE TABLE objects (kind TEXT, name TEXT, body TEXT NOT NULL, PRIMARY KEY (kind, name));
CREATE TABLE payloads (number INTEGER PRIMARY KEY, token TEXT, body TEXT NOT NULL);
CREATE INDEX tokens ON payloads (token) WHERE token IS NOT NULL;
CREATE TABLE jobs (
    number INTEGER, subjob INTEGER, finished INTEGER, failure TEXT, body TEXT NOT NULL,
    PRIMARY KEY (number, subjob)
);
CREATE INDEX unfinished_jobs ON jobs (number, subjob) WHERE finished IS NULL;
CREATE INDEX failed_jobs ON jobs (number, subjob) WHERE failure IS NOT NULL;
CREATE INDEX whole_jobs ON jobs (number) WHERE subjob = {WHOLE};
CREATE INDEX expiring_jobs ON jobs (finished) WHERE subjob = {WHOLE} AND finished IS NOT NULL;
CREATE TABLE events (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER NOT NULL, job TEXT NOT NULL,
    time REAL NOT NULL, owner TEXT NOT NULL, types TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX events_by_job ON events (number, job);
CREATE INDEX reservation_events ON events (time) WHERE job >= 'R';
CREATE TABLE marks (name TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE VIEW batch (objects, payloads, jobs, events) AS SELECT 0, 0, 0, 0;
CREATE TRIGGER store_batch INSTEAD OF INSERT ON batch BEGIN
    INSERT INTO objects {_rows_of("objects", 3)} WHERE json_extract(value, '$[2]') IS NOT NULL
        ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body;
    DELETE FROM objects WHERE (kind, name) IN
        ({_rows_of("objects", 2)} WHERE json_extract(value, '$[2]') IS NULL);
    INSERT INTO payloads {_rows_of("payloads", 3)};
    REPLACE INTO jobs {_rows_of("jobs", 5)};
    INSERT INTO events (number, job, time, owner, types, body) {_rows_of("events", 6)};
END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
INSERT_BATCH = "INSERT INTO batch VALUES (?, ?, ?, ?)"
KINDS: dict[str, type[Managed]] = {kind.__name__: kind for kind in get_args(Managed)}


def batch_of(changes: Changes) -> list[str]:
    """The parameters of `INSERT_BATCH`, or none. It is a snapshot: the objects may change again."""
    objects = [(kind.__name__, name, item) for (kind, name), item in changes.objects.items()]
    payloads = [(n, changes.tokens.get(n), payload) for n, payload in changes.payloads.items()]
    jobs, events = map(_job_row, changes.jobs.values()), map(_event_row, changes.events)
    tables = objects, payloads, [*jobs], [*events]
    return [encode(table).decode() for table in tables] if any(tables) else []


def _job_row(job: Job) -> tuple[object, ...]:
    is_finished = job.state is State.FINISHED
    has_failed = is_finished and job.index is not None and job.attrs.get("Exit_status") != 0
    failure = job.failure if "Exit_status" in job.attrs else None
    return (
        job.number,
        WHOLE if job.index is None else job.index,
        job["obittime"] if is_finished else None,
        (failure or {}) if has_failed else None,
        job,
    )


def _event_row(event: Event) -> tuple[object, ...]:
    types = "".join(kind for kind, _ in event.records)
    return event.number, event.job, event.time, event.owner, types, event
