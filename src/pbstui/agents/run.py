"""One run of a job on this host, from its first hook to its last."""

from __future__ import annotations

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pbstui.agents.accounts import Account, AccountError, Accounts
from pbstui.agents.launch import Launch, plan_launch
from pbstui.agents.meter import Meter
from pbstui.agents.node_hooks import NodeHooks
from pbstui.agents.record import Record, Verdict
from pbstui.agents.shepherds import Shepherds
from pbstui.agents.spool import Spool, run_name
from pbstui.agents.task import Sample, Task
from pbstui.agents.tmpdirs import make_tmpdir, remove_tmpdir, tmpdir_path
from pbstui.agents.verdicts import Decision, hook_decision
from pbstui.model.durations import parse_duration
from pbstui.model.states import Exit
from pbstui.protocol.agent import Ending, Report, Stream, Terms
from pbstui.protocol.hooks import HookOutcome, Status

log = logging.getLogger(__name__)

_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
_YOUNG_SECONDS = 60


class Node(NamedTuple):
    """What all the runs on a host share."""

    name: str
    folder: str
    boot: str
    accounts: Accounts
    hooks: NodeHooks
    shepherds: Shepherds
    changed: Callable[[Run], None]


class Run:
    def __init__(self, record: Record, spool: Spool, node: Node) -> None:
        self.record = record
        self.spool = spool
        self._node = node
        self._meter = Meter(**record.meter)
        record.meter = vars(self._meter)  # a view, so the record always has the latest
        self._task: Task | None = None
        self._stopping = asyncio.Event()
        self._is_running = False
        self._sampler: asyncio.TimerHandle | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self.is_over = asyncio.Event()

    async def live(self, earlier: Sequence[Run] = ()) -> None:
        """Take the run to its end from wherever its record stands, once `earlier` runs are over."""
        if not self.record.ended:
            for run in earlier:
                await run.is_over.wait()
            try:
                if await self._start():
                    await self._watch()
            except AccountError as error:
                self.decide(Decision("hold", Exit.BAD_USER, str(error)))
            except (OSError, ValueError) as error:
                self._fail_to_start(error)
            await self._wind_up()
        self.is_over.set()

    # What the engine and hooks ask for.

    def update(self, terms: Terms) -> None:
        before, self.record.terms = self.record.terms, terms
        if terms["node_file"] != before["node_file"]:
            try:
                self.spool.replace_node_file(terms["node_file"])
            except OSError as error:
                log.warning("cannot replace the node file of %s: %s", self.record.job, error)
        self._follow_terms()
        if len(self._meter.phases) < terms["phase"]:
            self._sample()
            while len(self._meter.phases) < terms["phase"]:
                self._meter.close_phase()
        self._save("terms", "meter")
        self._node.changed(self)

    def stop(self, how: str) -> None:
        if self.record.stop or self.record.ended:
            return
        self.record.stop = how
        self._save("stop")
        self._stopping.set()
        if self._task and not self.record.launched:  # it may hang on its way into the home folder
            self._task.kill_after(self.record.terms["kill_delay"] + 1)

    def forget(self, keep: list[Stream]) -> None:
        self.record.keep = keep
        if keep or not self.record.ended:
            self._save("keep")
        if not self.record.ended:
            self.stop("finish")
            if self._task:
                self._task.kill()

    def signal(self, number: int) -> None:
        if self._task:
            self._task.signal(number)

    def decide(self, decision: Decision) -> None:
        """Settle how the run ends. Only an ordinary end can be overruled."""
        overrulable: tuple[Verdict | None, ...] = (None,)
        if decision.verdict in ("rerun", "delete"):
            overrulable = (None, "done")
        if self.record.verdict in overrulable:
            self.record.verdict, self.record.status, self.record.reason = decision
            self._save("verdict", "status", "reason", "meter")

    def obey(self, outcome: HookOutcome) -> None:
        """Do what a hook asked for this job."""
        record = self.record
        if record.ended:
            return
        if edit := outcome["jobs"].get(record.job):
            usage = self._node.hooks.edited_usage(self._meter.from_hooks, edit["attributes"])
            self._meter.from_hooks = usage
            record.variable_edits.update(edit["variables"])
            self._save("meter", "variable_edits")
            self._node.changed(self)
        if decision := hook_decision(outcome, record.job):
            self.decide(decision)
            if self._is_running:
                self.stop("kill")

    # What they are told.

    def report(self) -> Report:
        record = self.record
        return {
            "op": "report",
            "job": record.job,
            "run": record.run,
            "state": "ended" if record.ended else "running" if record.launched else "starting",
            "launched": record.launched,
            "session": record.session,
            "jobdir": record.jobdir,
            "used": self._meter.used(),
            "peaks": self._meter.peaks(),
            "phases": self._meter.phases,
            "now": self._meter.now(),
            "ending": self._ending() if record.ended else None,
        }

    def status_for_hooks(self) -> Status:
        """The job's status, with this host's own usage in place of the whole job's."""
        record = self.record
        status = {
            name: value
            for name, value in record.terms["status"].items()
            if not name.startswith("resources_used.")
        }
        status.update({f"resources_used.{name}": used for name, used in self._meter.used().items()})
        status.update(id=record.job, Variable_List=record.variables())
        if record.session:
            status.update(session_id=record.session, jobdir=record.jobdir)
        if record.primary and record.verdict:
            status["Exit_status"] = int(record.status)
        return status

    def _ending(self) -> Ending:
        record = self.record
        has_output = record.primary and record.launched
        streams = [each for each in _STREAMS if has_output and record.destination(each) == each]
        return {
            "status": record.status,
            "verdict": record.verdict or "done",
            "reason": record.reason,
            "outputs": {stream: self.spool.summary(stream) for stream in streams},
        }

    # Starting.

    async def _start(self) -> bool:
        """Get the run going, or find it going. False if it never will be."""
        record, node = self.record, self._node
        has_rebooted = record.boot != node.boot
        if has_rebooted:
            self._meter.ticking_since = None
        if record.shepherd:
            shepherd = None if has_rebooted else record.shepherd
            self._task = Task(self.spool.task_log, shepherd, node.shepherds)
            if await self._task.started() or self._task.may_have_run:
                return await self._await_launch(self._task)
        if has_rebooted:
            await self._lose()
            return False
        if record.launched:
            return True
        if not await self._start_hooks("execjob_begin"):
            return False
        owner = await node.accounts.find(record.terms["status"]["euser"])
        record.jobdir = owner.home
        if record.primary:
            return await self._launch(owner)
        if not await self._start_hooks("execjob_prologue"):
            return False
        self._set_launched(0, time.monotonic())
        return True

    async def _start_hooks(self, event: str, launch: Launch | None = None) -> bool:
        """Whether the start can go on after them."""
        if not (self.record.verdict or self.record.stop):
            await self._hooks(event, launch)
        return not (self.record.verdict or self.record.stop)

    async def _launch(self, owner: Account) -> bool:
        record, node = self.record, self._node
        if record.tmpdir:  # from an attempt that the agent's death cut short
            await remove_tmpdir(record.tmpdir)
        record.tmpdir = tmpdir_path(run_name(record.job, record.run))
        self.spool.save(record, "tmpdir", "jobdir")
        make_tmpdir(record.tmpdir, owner)
        if not await self._start_hooks("execjob_prologue"):
            return False
        launch = plan_launch(record, self.spool, owner, node.name, node.folder)
        if not await self._start_hooks("execjob_launch", launch):
            return False
        if not record.program:
            owner.own(self.spool.script)
        if record.terms["status"].get("Rerunable") == "False":
            # Any other job runs again after a power cut, whether or not its record survives.
            await asyncio.to_thread(self.spool.flush)
        shepherd = await node.shepherds.take()
        try:
            if record.stop:
                node.shepherds.give_back(shepherd)
                return False
            record.shepherd = [shepherd.process.pid, shepherd.born]
            self.spool.save(record, "shepherd")
            self._task = Task(self.spool.task_log, record.shepherd, node.shepherds)
            self._task.launch(shepherd, launch)
        except OSError:
            node.shepherds.give_back(shepherd)
            raise
        return await self._await_launch(self._task)

    async def _await_launch(self, task: Task) -> bool:
        start = await task.started()
        if start and not self.record.launched:
            self._set_launched(*start)
        elif not start and (task.failure or not task.may_have_run):
            self._fail_to_start(task.failure or "its shepherd died")
        elif not start and not self.record.launched:
            await self._lose()
        return self.record.launched

    def _set_launched(self, session: int, at: float) -> None:
        self.record.launched, self.record.session = True, session
        self._meter.start(at)
        self._save("launched", "session", "jobdir", "meter")

    def _fail_to_start(self, cause: object) -> None:
        reason = f"could not start on {self._node.name}: {cause}"
        self.decide(Decision("retry", Exit.START_RETRY, reason))

    # Running.

    async def _watch(self) -> None:
        self._is_running = True
        self._follow_terms()
        self._sample_after(0.5)
        self._node.changed(self)
        stopper = asyncio.create_task(self._carry_out_stop())
        if not self._task:
            await stopper
            self._finish(Sample(), time.monotonic())
        elif result := await self._task.result():
            self._finish(result.usage, result.at)
            self.decide(Decision("done", result.status, ""))
        else:
            self._finish(Sample(), time.monotonic())
            await self._lose()
        self._stopping.set()
        await stopper

    async def _carry_out_stop(self) -> None:
        if not self.record.stop:
            await self._stopping.wait()
        if self._is_running and self.record.stop == "kill":
            await self._hooks("execjob_preterm")
        if self._is_running and self._task:
            is_forgotten = self.record.keep is not None
            self._task.terminate(0 if is_forgotten else self.record.terms["kill_delay"])

    def _follow_terms(self) -> None:
        """Stop or continue the processes, and set the alarm for the walltime."""
        if not self._is_running or self.record.stop:
            return
        terms, is_ticking = self.record.terms, self._meter.ticking_since is not None
        if terms["suspended"]:
            self._meter.stop(time.monotonic())
            if self._task:
                self._task.freeze()
        elif not is_ticking:
            self._meter.start(time.monotonic())
            self.signal(signal.SIGCONT)
        if self._alarm:
            self._alarm.cancel()
        limit = terms["status"].get("Resource_List.walltime")
        if limit and self._task and not terms["suspended"]:
            # Usage is told in whole seconds, and has to be over the limit.
            seconds = parse_duration(limit)
            left = seconds + 1 - self._meter.walltime
            self._alarm = asyncio.get_running_loop().call_later(left, self._time_out, seconds)

    def _time_out(self, limit: int) -> None:
        if not self.record.stop:
            used = max(int(self._meter.walltime), limit + 1)
            reason = f"job killed: walltime {used} exceeded limit {limit}"
            self.spool.tell(self.record.destination("stderr"), reason)
            self.decide(Decision("done", Exit.OVER_WALLTIME, reason))
            self.stop("kill")

    def _sample_after(self, interval: float) -> None:
        # On multiples of the interval, so that all the runs share one scan of /proc.
        loop = asyncio.get_running_loop()
        self._sampler = loop.call_at(
            (loop.time() + interval * 1.5) // interval * interval, self._tick
        )

    def _tick(self) -> None:
        self._sample_after(2 if self._meter.walltime < _YOUNG_SECONDS else 10)
        self._sample()
        self._save("meter")
        self._node.changed(self)

    def _sample(self) -> None:
        if self._is_running:
            self._meter.take(self._task.sample() if self._task else Sample(), time.monotonic())

    # Ending.

    def _finish(self, usage: Sample, at: float) -> None:
        self._is_running = False
        for timer in (self._sampler, self._alarm):
            if timer:
                timer.cancel()
        self._meter.finish(usage, at)

    async def _lose(self) -> None:
        node = self._node
        if self.record.boot != node.boot:
            reason = f"{node.name} was restarted"
        else:
            reason = f"the process that watched the job on {node.name} was killed"
        self.decide(Decision("lost", Exit.NODE_RESTARTED, reason))
        if self._task:
            await self._task.kill_strays(f"PBS_NODEFILE={self.spool.node_file}")

    async def _wind_up(self) -> None:
        record = self.record
        if record.primary and not record.launched:
            self._fail_to_start("it was stopped first")
        if record.launched and (record.primary or record.stop != "abort"):
            await self._hooks("execjob_epilogue")
        await self._hooks("execjob_end")
        if record.tmpdir:
            await remove_tmpdir(record.tmpdir)
        record.ended = True
        self._save("ended", "meter")
        self._node.changed(self)

    async def _hooks(self, kind: str, launch: Launch | None = None) -> None:
        record, node_hooks = self.record, self._node.hooks
        hooks = node_hooks.of(kind)
        if not hooks or kind in record.hooks_done:
            return
        event = node_hooks.event(kind, [record.job] if record.primary else [])
        event["job"] = self.status_for_hooks()
        if launch:
            event.update(
                {"env": launch["env"], "progname": launch["program"], "argv": launch["argv"]}
            )
        for outcome in await node_hooks.run(hooks, event):
            self.obey(outcome)
            if launch:
                launch["env"] = outcome.get("env", launch["env"])
                launch["program"] = outcome.get("progname", launch["program"])
                launch["argv"] = outcome.get("argv", launch["argv"])
        if not launch:  # their changes to a launch are not stored, so those would run again
            record.hooks_done.append(kind)
            self._save("hooks_done")

    def _save(self, *fields: str) -> None:
        """A full disk must not harm a run that has started."""
        try:
            self.spool.save(self.record, *fields)
        except OSError as error:
            log.warning("cannot store the state of %s: %s", self.record.job, error)
