"""From a user's files to a release. This chooses between the generic readers and those of Census files."""

from dpvar.reading.inspection import Inspection, inspect_files
from dpvar.reading.release import read_release

__all__ = ["Inspection", "inspect_files", "read_release"]
