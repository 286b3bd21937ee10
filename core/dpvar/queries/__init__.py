"""Queries: from what a user asks for to sums of a release's cells over its geographies."""
