"""A release from a spec and its rows or files."""

from collections.abc import Sequence

from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.release.assemble import assemble
from dpvar.release.model import Release
from dpvar.spec.mechanism import IndependentSpec, PresetSpec
from dpvar.spec.release import ReleaseSpec
from dpvar.tables.census.pl94 import looks_like_2010
from dpvar.tables.findings import Findings
from dpvar.tables.formats.source import Source
from dpvar.tables.layouts import CountRules
from dpvar.tables.upload import read_entries, read_upload, tabulate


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
    findings, mechanism = Findings(), spec.mechanism
    is_2020 = isinstance(mechanism, PresetSpec) and mechanism.name == "census-2020-pl94"
    rules = _rules(spec, truth)
    upload = read_upload(spec, counts, geographies, limits)
    entries = read_entries(upload, spec, rules, findings)
    if entries is not None and entries.is_census:
        found = {"levels": list(entries.places.levels), "attributes": list(entries.attributes)}
        spec = spec.model_copy(update=found)
        if spec.top_level is None and isinstance(mechanism, PresetSpec):
            spec = spec.model_copy(update={"top_level": entries.top_level})
        if is_2020 and not truth and looks_like_2010(entries.places.sheet.names):
            findings.warn(
                "The columns are named as in the 2010 census, whose tables have no such noise. "
                "The error bars mean nothing unless these are the counts of 2020."
            )
    table = tabulate(upload, entries, spec, rules, limits, findings, census_preset=is_2020)
    parts = (table.schema, table.tree, table.leaves, table.geographies)
    has_counts = entries is not None
    del upload, entries, table  # The sheets can be larger than the release.
    return assemble(spec, *parts, findings.warnings, has_counts=has_counts)


def _rules(spec: ReleaseSpec, truth: bool) -> CountRules:
    mechanism = spec.mechanism
    if not isinstance(mechanism, IndependentSpec):
        return CountRules(mechanism.nonnegative, mechanism.integer)
    presence_matters = mechanism.domain == "listed" or mechanism.threshold is not None
    threshold = None if truth else mechanism.threshold
    return CountRules(mechanism.nonnegative, mechanism.integer, threshold, presence_matters)
