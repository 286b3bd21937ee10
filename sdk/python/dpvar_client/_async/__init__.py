"""The client and its session."""
