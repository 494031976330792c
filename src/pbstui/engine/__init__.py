"""The batch engine: everything that runs on the head node, without a screen."""
