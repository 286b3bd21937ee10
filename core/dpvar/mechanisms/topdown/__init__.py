"""The Census Bureau's TopDown mechanism."""

from dpvar.mechanisms.topdown.mechanism import TopDown

__all__ = ["TopDown"]
