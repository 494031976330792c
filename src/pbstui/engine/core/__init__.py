"""The engine's state machine.

Each operation is a function of a `Step`: it checks its request, changes the `Cluster`, and notes
what must be stored and done. A refusal is raised before anything has changed. Nothing here does
I/O, reads a clock or draws a random number.
"""
