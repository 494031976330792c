"""PBS's commands, one module each. docs/commands.md is their reference."""

NAMES = (
    "pbs_release_nodes",
    "pbsnodes",
    "qalter",
    "qdel",
    "qhold",
    "qmgr",
    "qmove",
    "qrerun",
    "qrls",
    "qrun",
    "qselect",
    "qsig",
    "qstat",
    "qsub",
    "tracejob",
)
