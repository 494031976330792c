"""Answers the requests of docs/protocol.md, from the socket and from agents."""
