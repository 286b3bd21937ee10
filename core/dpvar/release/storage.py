"""A release as a flat folder of files.

`release.json` holds the format version, the specs and the labels. For each depth d there are `d.ids.arrow`
and `d.{keys,starts,cells,values,children}.npy`; `geographies.arrow` holds the leaves' other columns.
"""

import json
import math
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from dpvar.errors import InputError
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import MechanismSpec
from dpvar.spec.release import ReleaseSpec
from dpvar.stored import StoredFile, StoredFolder, parsing

FORMAT_VERSION = 3
"""Before 3, a release has no sums or census variables, and one scale and threshold."""
_HEAD = "release.json"
_PRESET_WARNINGS_OF_FORMAT_1 = re.compile(
    "This is not the production run: the Bureau regrouped|The upload does not say what geography|Nothing "
    "shows that you have all|The Bureau added its noise to blocks|The Bureau's noise does not follow urban|A "
    "block group's error depends|Your file (does not|counts only)|(Its own row|`top_level`) says that|For "
    "(counties|places), the Census Bureau's test run"
)


def save_release(release: Release, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tree = release.tree
    for depth, counts in enumerate(release.counts):
        _write_table(pa.table({"id": tree.ids[depth]}), folder / f"{depth}.ids.arrow")
        np.save(folder / f"{depth}.keys.npy", release.node_keys[depth])
        for part in ("starts", "cells", "values"):
            np.save(folder / f"{depth}.{part}.npy", getattr(counts, part))
        if depth < tree.leaf_depth:
            np.save(folder / f"{depth}.children.npy", tree.child_starts[depth])
    _write_table(release.geographies, folder / "geographies.arrow")
    head = {
        "format_version": FORMAT_VERSION,
        "spec": release.spec.model_dump(mode="json", exclude_none=True),
        "mechanism": release.mechanism.model_dump(mode="json", exclude_none=True),
        "top_depth": release.top_depth,
        "levels": tree.levels,
        "attributes": [[axis.name, axis.categories] for axis in release.schema.attributes],
        "variables": release.schema.variables,
        "has_counts": release.has_counts,
        "is_truth": release.is_truth,
        "content_hash": release.content_hash,
        "warnings": release.warnings,
    }
    (folder / _HEAD).write_text(json.dumps(head), encoding="utf-8")


def load_release(folder: Path) -> Release:
    """Reads it all into memory, so that no later harm to the files can reach it."""
    with parsing(folder / _HEAD):
        return _load(StoredFolder(folder))


def _load(folder: StoredFolder) -> Release:
    head = json.loads(folder.file(_HEAD).read().tobytes())
    if head["format_version"] > FORMAT_VERSION:
        message = f"it has format {head['format_version']}, and this dpvar reads up to {FORMAT_VERSION}."
        raise InputError.at("release", f"{message} Upgrade dpvar.")
    depths = range(len(head["levels"]))

    def array(depth: int, part: str) -> Any:
        return _read_array(folder.file(f"{depth}.{part}.npy"))

    ids = tuple(_read_table(folder.file(f"{depth}.ids.arrow"))["id"].chunk(0) for depth in depths)
    adapter: TypeAdapter[Any] = TypeAdapter(MechanismSpec)
    spec, axes = (
        ReleaseSpec.model_validate(head["spec"]),
        (Attribute(name, tuple(labels)) for name, labels in head["attributes"]),
    )
    return Release(
        spec=spec,
        mechanism=adapter.validate_python(head["mechanism"]),
        top_depth=head["top_depth"],
        schema=Schema(tuple(axes), tuple(own.name for own in spec.sums), tuple(head.get("variables", ()))),
        tree=Tree(tuple(head["levels"]), ids, tuple(array(depth, "children") for depth in depths[:-1])),
        node_keys=tuple(array(depth, "keys") for depth in depths),
        counts=tuple(Histograms(array(d, "starts"), array(d, "cells"), array(d, "values")) for d in depths),
        has_counts=head["has_counts"],
        geographies=_read_table(folder.file("geographies.arrow")),
        content_hash=head["content_hash"],
        warnings=_noted(head),
        is_truth=head["is_truth"],
    )


def _write_table(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table.combine_chunks())


def _read_table(file: StoredFile) -> pa.Table:
    with parsing(file.path):
        table = pa.ipc.open_file(pa.py_buffer(file.read())).read_all()
        table.validate(full=True)
        return table


def _read_array(file: StoredFile) -> np.ndarray:
    """As `np.load`, without a second copy."""
    with parsing(file.path), file.open() as header:
        np.lib.format.read_magic(header)
        shape, _, kind = np.lib.format.read_array_header_1_0(header)
        begin = header.tell()
        return file.read(begin, begin + math.prod(shape) * kind.itemsize).view(kind).reshape(shape)


def _noted(head: dict[str, Any]) -> tuple[str, ...]:
    """Format 1 stored a 2020 preset's own warnings after those about the files, with nothing between."""
    warnings = head["warnings"]
    if head["format_version"] > 1:
        return tuple(warnings)
    return tuple(takewhile(lambda text: not _PRESET_WARNINGS_OF_FORMAT_1.match(text), warnings))
