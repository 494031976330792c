"""The database's format: its tables, and how jobs, settings and events become rows."""

import json
from collections.abc import Sequence
from typing import TypeVar, get_args

import msgspec

from pbstui.engine.core.job import Job
from pbstui.engine.core.objects import Managed
from pbstui.engine.core.step import Changes, Event
from pbstui.model.indices import IndexSet
from pbstui.model.states import State

FORMAT = 1
WHOLE = -1  # the `subjob` column of a plain job or an array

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
PRAGMA user_version = {FORMAT};
COMMIT;
"""
KINDS: dict[str, type[Managed]] = {kind.__name__: kind for kind in get_args(Managed)}
_T = TypeVar("_T")
Statement = tuple[str, Sequence[Sequence[object]]]


def encode(value: object) -> str:
    # msgspec's own encoder refuses the lone surrogates that stand for undecodable bytes.
    return json.dumps(msgspec.to_builtins(value, enc_hook=str), separators=(",", ":"))


def decode(body: str, kind: type[_T]) -> _T:
    return msgspec.convert(json.loads(body), kind, dec_hook=lambda _, text: IndexSet.parse(text))


def statements(changes: Changes) -> list[Statement]:
    """The changes as rows. They are a snapshot: the objects may change again at once."""
    objects = [(kind.__name__, name, item) for (kind, name), item in changes.objects.items()]
    batch: list[Statement] = [
        (
            "INSERT INTO objects VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            [(kind, name, encode(item)) for kind, name, item in objects if item is not None],
        ),
        (
            "DELETE FROM objects WHERE kind = ? AND name = ?",
            [(kind, name) for kind, name, item in objects if item is None],
        ),
        (
            "INSERT INTO payloads VALUES (?, ?, ?)",
            [
                (n, changes.tokens.get(n), encode(payload))
                for n, payload in changes.payloads.items()
            ],
        ),
        ("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)", [*map(_job_row, changes.jobs.values())]),
        ("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)", [*map(_event_row, changes.events)]),
    ]
    return [(sql, rows) for sql, rows in batch if rows]


def _job_row(job: Job) -> tuple[object, ...]:
    is_finished = job.state is State.FINISHED
    has_failed = is_finished and job.index is not None and job.attrs.get("Exit_status") != 0
    failure = job.failure if "Exit_status" in job.attrs else None
    return (
        job.number,
        WHOLE if job.index is None else job.index,
        job["obittime"] if is_finished else None,
        encode(failure) if has_failed else None,
        encode(job),
    )


def _event_row(event: Event) -> tuple[object, ...]:
    types = "".join(kind for kind, _ in event.records)
    return event.number, event.job, event.time, event.owner, types, encode(event)
