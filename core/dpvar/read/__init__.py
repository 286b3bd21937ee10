"""Everything that reads a user's files: formats, tables of any origin, and the Census Bureau's own."""

from dpvar.read.inspection import Inspection, inspect_files
from dpvar.read.release import read_release

__all__ = ["Inspection", "inspect_files", "read_release"]
