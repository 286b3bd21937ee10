"""A release from a spec and its rows or files."""

from collections.abc import Sequence

from dpvar.assembly import assemble
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read.formats.source import Source
from dpvar.read.table import Table, tabulate
from dpvar.read.tables.findings import Findings
from dpvar.read.upload import read_upload
from dpvar.release.model import Release
from dpvar.spec.release import ReleaseSpec


def read_release(
    spec: ReleaseSpec,
    counts: Sequence[Source] = (),
    geographies: Source | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
    truth: bool = False,
) -> Release:
    """Read and check a release, or raise an `InputError` with the first problems.

    With no counts at all, the release is an accuracy preview. With `truth`, the counts are a mechanism's
    input and not its output, so none were withheld.
    """
    findings = Findings()
    table = tabulate(read_upload(spec, counts, geographies, limits), spec, limits, findings, truth=truth)
    return assemble_table(table, findings, truth=truth)


def assemble_table(table: Table, findings: Findings, *, truth: bool = False) -> Release:
    assert isinstance(table.spec, ReleaseSpec)
    parts = (table.schema, table.tree, table.leaves, table.geographies)
    spec = table.spec.model_copy(update={"test_data": True}) if truth else table.spec
    return assemble(spec, *parts, findings.warnings, has_counts=table.layout is not None)
