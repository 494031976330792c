"""qdisable: keep queues from taking new jobs."""

from pbstui.commands.options import Syntax
from pbstui.commands.queue_switch import OPERANDS, switch

SYNTAX = Syntax("qdisable", "Keep queues from taking new jobs. Those they have stay.", OPERANDS)


def main() -> None:
    switch(SYNTAX, "enabled", False)
