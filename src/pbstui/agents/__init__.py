"""The agent that runs jobs on a node, which PBS calls the MoM."""
