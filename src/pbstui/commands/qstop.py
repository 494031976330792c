"""qstop: keep the jobs of queues from starting."""

from pbstui.commands.options import Syntax
from pbstui.commands.queue_switch import OPERANDS, switch

SYNTAX = Syntax("qstop", "Keep the jobs of queues from starting. Running jobs go on.", OPERANDS)


def main() -> None:
    switch(SYNTAX, "started", False)
