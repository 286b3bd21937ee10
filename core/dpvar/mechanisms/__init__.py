"""The mechanisms that a bootstrap reruns."""
