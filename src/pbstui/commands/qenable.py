"""qenable: let queues take new jobs."""

from pbstui.commands.options import Syntax
from pbstui.commands.queue_switch import OPERANDS, switch

SYNTAX = Syntax("qenable", "Let queues take new jobs.", OPERANDS)


def main() -> None:
    switch(SYNTAX, "enabled", True)
