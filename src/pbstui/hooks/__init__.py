"""Site hooks: the `pbs` module that they import, and the processes in which they run."""
