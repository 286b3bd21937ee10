"""The 2020 census's production runs, for whatever part of their output was uploaded."""

from dpvar.mechanisms.census.mechanism import CensusRun

__all__ = ["CensusRun"]
