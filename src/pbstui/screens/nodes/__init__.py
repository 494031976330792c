"""The screens about nodes."""
