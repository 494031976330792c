"""qstart: let the jobs of queues start."""

from pbstui.commands.options import Syntax
from pbstui.commands.queue_switch import OPERANDS, switch

SYNTAX = Syntax("qstart", "Let the jobs of queues start.", OPERANDS)


def main() -> None:
    switch(SYNTAX, "started", True)
