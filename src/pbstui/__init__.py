"""A terminal console over its own PBS-compatible batch engine."""

__version__ = "0.1.0"

# The PBS release whose interface the commands follow. Tools parse it to choose their options.
PBS_VERSION = "23.06.06"
