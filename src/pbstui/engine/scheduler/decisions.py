"""Carries out the scheduler's decisions."""

from pbstui.engine.core import control
from pbstui.engine.core.cluster import Offer
from pbstui.engine.core.dispatch import dispatch
from pbstui.engine.core.step import Step
from pbstui.engine.scheduler.passes import Decision, Resume, Start


def carry_out(step: Step, decision: Decision) -> Offer | None:
    """Returns the offer, if runjob hooks have to decide on it."""
    if isinstance(decision, Start):
        return dispatch(step, *decision)
    if isinstance(decision, Resume):
        assert decision.job.run
        control.resume(step, decision.job, decision.job.run)
    elif (old := decision.line.verdict) != (new := decision.reason):
        decision.line.verdict = new
        is_news = not (old and new and (old.text, old.never) == (new.text, new.never))
        if is_news or (old and new and old.figures != new.figures):
            shown = step.changes.shown_lines
            shown[decision.line] = shown.get(decision.line, False) or is_news
    return None
