"""Replicates in a folder of the user's: the files of a release and a kept job, `job.json` and checksums."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dpvar.assembly import open_release
from dpvar.checksums import CHECKSUMS_FILE, write_checksums
from dpvar.errors import InputError
from dpvar.release.model import OwnFunction, Release
from dpvar.release.storage import save_release
from dpvar.replicates.kept import REPLICATES_FILE
from dpvar.replicates.pools import POOLS_FILE
from dpvar.spec.job import JobSpec
from dpvar.stored import StoredFolder, parsing, stored_file

FORMAT_VERSION = 1
_HEAD = "job.json"


@dataclass(frozen=True)
class Run:
    """How some replicates were made."""

    spec: JobSpec
    version: str
    diagnostics: dict[str, int]
    precision: dict[str, Any] | None = None
    function: OwnFunction | None = None


def check_free(folder: Path) -> None:
    """Only a folder that is empty, or holds saved replicates and nothing else, may be written over."""
    if not folder.parent.is_dir():
        raise InputError.at(str(folder), f"there is no folder {folder.parent}. Make it, or name another.")
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    ours = {*StoredFolder(folder).names(), CHECKSUMS_FILE} if _is_saved(folder) else set()
    if others := sorted(names - ours):
        raise InputError.at(str(folder), f'saving here would lose "{others[0]}". Name a new folder.')


def save(folder: Path, replicates: Path, release: Release, run: Run) -> None:
    """`replicates` is the folder that they are in now. A failure leaves `folder` as it was."""
    check_free(folder)
    head = {
        "format_version": FORMAT_VERSION,
        "spec": run.spec.model_dump(mode="json", exclude_unset=True, exclude={"release"}),
        "version": run.version,
        "diagnostics": run.diagnostics,
        "precision": run.precision,
        "function": run.function and asdict(run.function),
    }
    with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        save_release(release, draft := Path(scratch) / "new")
        for name in {REPLICATES_FILE, POOLS_FILE} & {*StoredFolder(replicates).names()}:
            stored_file(replicates / name).verify()
            shutil.copyfile(replicates / name, draft / name)
        (draft / _HEAD).write_text(json.dumps(head), encoding="utf-8")
        write_checksums(draft)
        if folder.exists():
            folder.rename(Path(scratch) / "old")
        draft.rename(folder)


def load(folder: Path) -> tuple[Release, Run]:
    if not _is_saved(folder):
        raise InputError.at(
            str(folder), "this is not a folder of saved replicates. Name one that `save` wrote."
        )
    for name in StoredFolder(folder).names():
        if not (folder / name).exists():
            raise InputError.at(str(folder), f'"{name}" is missing. Copy the whole folder again.')
    with parsing(folder / _HEAD):
        head = json.loads(stored_file(folder / _HEAD).read().tobytes())
        if (version := head["format_version"]) > FORMAT_VERSION:
            message = f"it has format {version}, and this dpvar reads up to {FORMAT_VERSION}. Upgrade dpvar."
            raise InputError.at(str(folder), message)
        spec = JobSpec.model_validate(head["spec"] | {"release_id": folder.name[:200] or "saved"})
        function = head["function"] and OwnFunction(**head["function"])
        run = Run(spec, head["version"], head["diagnostics"], head["precision"], function)
    return open_release(folder), run


def _is_saved(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (_HEAD, CHECKSUMS_FILE))
