"""A job or a study whose spec and table are on this machine, as files or in memory."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pyarrow.parquet as pq

from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read import Inspection, inspect_files, read_release
from dpvar.read.formats.json_text import read_json
from dpvar.read.formats.source import Source, scratch_file
from dpvar.read.frames import AnyFrame, as_json, as_table, is_frame
from dpvar.release.model import Release
from dpvar.scratch import scratch_folder
from dpvar.spec.base import parse
from dpvar.spec.submission import Submission

File: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = File | AnyFrame
S = TypeVar("S", bound=Submission)


def read_submission(
    model: type[S],
    document: Mapping[str, Any] | File,
    counts: Table | Sequence[Table] | None,
    geographies: Table | None,
    limits: Limits,
    amend: Callable[[Any], Any] = lambda body: body,
) -> tuple[S, Release]:
    """The spec, with a seed and without its release, and that release. `amend` sees the document first."""
    warnings, folder = list[str](), Path()
    if isinstance(document, str | os.PathLike):
        folder, document = Path(document).parent, read_json(source(document), limits, warnings)
    if isinstance(document, Mapping) and "queries" in document:
        document = {**document, "queries": as_json(document["queries"], "queries", folder)}
    spec = parse(model, amend(document)).with_seed()
    if spec.release is None:
        raise InputError.at("release_id", "only a server stores releases. Give `release` inline.")
    with scratch_folder() as scratch:
        sources, listed = _sources(counts, geographies, scratch)
        release = read_release(spec.release, sources, listed, limits=limits, truth=spec.holds_truth)
    release = replace(release, warnings=(*warnings, *release.warnings))
    return spec.model_copy(update={"release": None}), release


def inspect(
    counts: Table | Sequence[Table],
    geographies: Table | None = None,
    *,
    spec: Mapping[str, Any] | None = None,
    year: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Inspection:
    """What is in some files or frames. Its `spec` is a draft of their release, to check and edit.

    The argument `spec` is as much of the release as you know. `year=2020` puts the preset in the draft, if
    the files show that census.
    """
    with scratch_folder() as scratch:
        return inspect_files(*_sources(counts, geographies, scratch), spec=spec, year=year, limits=limits)


def _sources(
    counts: Table | Sequence[Table] | None, geographies: Table | None, scratch: Path
) -> tuple[list[Source], Source | None]:
    given = [] if counts is None else counts if isinstance(counts, list | tuple) else [counts]
    places = [f"counts[{i}]" for i in range(len(given))] if len(given) > 1 else ["counts"]
    sources = [table_source(one, place, scratch) for one, place in zip(given, places, strict=False)]
    return sources, None if geographies is None else table_source(geographies, "geographies", scratch)


def table_source(table: object, place: str, scratch: Path) -> Source:
    """A frame goes through a file in `scratch`, and so is read and checked as any file is."""
    if isinstance(table, str | os.PathLike):
        return source(table)
    if not is_frame(table):
        raise TypeError(f"{place}: give a file's path or a data frame, but got a {type(table).__name__}")
    pq.write_table(as_table(table, place), path := scratch_file(scratch))
    return Source(place, path)


def tables(counts: Sequence[File] | None, geographies: File | None) -> tuple[list[Source], Source | None]:
    return [source(file) for file in counts or ()], None if geographies is None else source(geographies)


def source(file: File) -> Source:
    path = Path(file)
    pages = (path.with_suffix(suffix) for suffix in (".cpg", ".CPG") if path.suffix.lower() == ".dbf")
    return Source(path.name, path, code_page=next((source(page) for page in pages if page.is_file()), None))


def format_of(path: File, formats: Sequence[str], place: str | None = None) -> str:
    """Which of `formats` a file's name ends in."""
    if (found := Path(path).suffix[1:].lower()) not in formats:
        *others, last = (f".{name}" for name in formats)
        message = f'the name must end in {", ".join(others)} or {last}, but got "{Path(path).name}".'
        raise InputError.at(place or str(path), f"{message} Change it.")
    return found
