"""The engine version. One version gives identical numbers for one seed."""

__version__ = "0.5.0"
