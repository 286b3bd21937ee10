"""Writes the client's types from the OpenAPI document, and its sync half from its async half.

With `--check` it writes nothing, and fails if a file is stale.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import unasync

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "dpvar_client"
DOCUMENT = HERE.parents[1] / "openapi/openapi.json"
SYNC_NAMES = {
    "_async": "_sync",
    "AsyncBaseTransport": "BaseTransport",
    "AsyncClient": "Client",
    "AsyncOperations": "Operations",
    "AsyncSession": "Session",
    "aclose": "close",
    "aiter_bytes": "iter_bytes",
    "aread": "read",
    "async_call": "call",
    "async_sleep": "sleep",
}


def run(module: str, *arguments: str | Path, text: str = "") -> str:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def types() -> str:
    return run(
        "datamodel_code_generator",
        *("--input", DOCUMENT, "--input-file-type", "openapi", "--output-model-type", "typing.TypedDict"),
        *("--target-python-version", "3.11", "--enum-field-as-literal", "all", "--strict-nullable"),
        *("--use-schema-description", "--use-field-description", "--use-single-line-docstring"),
        *("--no-use-closed-typed-dict", "--formatters", "ruff-format"),
        *("--custom-file-header", '"""The bodies of requests and replies, as typed dictionaries."""'),
    )


def synchronous(source: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        unasync.unasync_files([str(source)], [unasync.Rule(str(source.parent), folder, SYNC_NAMES)])
        return (Path(folder) / source.name).read_text(encoding="utf-8")


def finished(path: Path, origin: str, text: str) -> str:
    text = f"# Written by generate.py from {origin}. Do not edit.\n{text}"
    text = run(
        "ruff", "check", "--quiet", "--fix-only", "--unsafe-fixes", "--stdin-filename", path, text=text
    )
    return run("ruff", "format", "--stdin-filename", path, text=text)


def main() -> None:
    made = {PACKAGE / "types.py": ("openapi/openapi.json", types())}
    for source in (PACKAGE / "_async").glob("*.py"):
        made[PACKAGE / "_sync" / source.name] = (f"_async/{source.name}", synchronous(source))
    for path, (origin, draft) in made.items():
        text = finished(path, origin, draft)
        if "--check" not in sys.argv:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path.relative_to(HERE)} has drifted from {origin}. Run: make clients")


if __name__ == "__main__":
    main()
