"""What travels between commands, the engine and the agents."""
