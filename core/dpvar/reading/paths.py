"""A job or a study whose spec and table are files on this machine."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.reading import read_release
from dpvar.release.model import Release
from dpvar.spec.base import parse
from dpvar.spec.submission import Submission
from dpvar.tables import Source, read_json

File: TypeAlias = str | os.PathLike[str]
S = TypeVar("S", bound=Submission)


def read_submission(
    model: type[S],
    document: Mapping[str, Any] | File,
    counts: File | Sequence[File] | None,
    geographies: File | None,
    limits: Limits,
) -> tuple[S, Release]:
    """The spec, with a seed and without its release, and that release."""
    is_file, warnings = isinstance(document, str | os.PathLike), list[str]()
    spec = parse(model, read_json(source(document), limits, warnings) if is_file else document).with_seed()
    if spec.release is None:
        raise InputError.at("release_id", "only a server stores releases. Give `release` inline.")
    release = read_release(spec.release, *tables(counts, geographies), limits=limits, truth=spec.holds_truth)
    return spec.model_copy(update={"release": None}), replace(
        release, warnings=(*warnings, *release.warnings)
    )


def tables(
    counts: File | Sequence[File] | None, geographies: File | None
) -> tuple[list[Source], Source | None]:
    files = () if counts is None else counts if isinstance(counts, list | tuple) else [counts]
    return [source(file) for file in files], None if geographies is None else source(geographies)


def source(file: object) -> Source:
    if not isinstance(file, str | os.PathLike):
        raise TypeError(f"a file is given by its path, but got a {type(file).__name__}")
    return Source(Path(file).name, Path(file))


def format_of(path: File, formats: Sequence[str], place: str | None = None) -> str:
    """Which of `formats` a file's name ends in."""
    if (found := Path(path).suffix[1:].lower()) not in formats:
        *others, last = (f".{name}" for name in formats)
        message = f'the name must end in {", ".join(others)} or {last}, but got "{Path(path).name}".'
        raise InputError.at(place or str(path), f"{message} Change it.")
    return found
