"""JSON, read strictly where leniency would hide a mistake."""

import json
import math
import re
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any

from dpvar.effort import check_memory, checkpoint
from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read.formats.encoding import encoding_of
from dpvar.read.formats.source import Source, check_size, unpack
from dpvar.read.tables import quoted
from dpvar.read.tables.findings import check_limit
from dpvar.scratch import scratch_folder

_SPACE = re.compile(r"[ \t\r\n]*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_HINTS = [
    (r"//|/\*|#", "JSON has no comments. Remove it"),
    ("```", "this is a Markdown code fence. Remove it"),
    ("['\u2018\u2019\u201c\u201d]", 'JSON takes straight double quotes. Use "'),
    ("True|False|None", "JSON spells these true, false and null. Use those"),
    ("\u00a0", "this is a no-break space. Use a plain one"),
]
_MEMORY_PER_BYTE = 12
_ITEMS_BETWEEN_CHECKPOINTS = 2000


def read_json(source: Source, limits: Limits = DEFAULT_LIMITS, warnings: list[str] | None = None) -> Any:
    """The value in a JSON file, such as a job or a spec."""
    check_size([source], limits)
    with scratch_folder() as scratch:
        file, *others = unpack([source], limits, scratch)
        if others:
            raise InputError.at(source.name, "the archive holds several files. Send the JSON file alone.")
        check_document_size(file.size(), source.name, limits)
        return parse_json(Path(file.path).read_bytes(), source.name, limits, warnings)


def parse_json(
    data: bytes, name: str, limits: Limits = DEFAULT_LIMITS, warnings: list[str] | None = None
) -> Any:
    """The value of JSON text. Repeated keys, NaN and deep nesting are refused. A guess goes in `warnings`."""
    check_document_size(len(data), name, limits)
    try:
        text = data.decode(encoding_of(data, name, [] if warnings is None else warnings))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError.at(f"{name}, line {line}", "this is not UTF-8. Save the file as UTF-8.") from None
    return json_values(text, name, limits, several=False)[0]


def check_document_size(size: int, name: str, limits: Limits) -> None:
    check_limit(limits, "max_document_bytes", size, name, "bytes of JSON or xlsx", "Use CSV or Parquet")
    check_memory(size * _MEMORY_PER_BYTE, name, f"{size:,} bytes of JSON or xlsx", "Use CSV or Parquet.")


def json_values(text: str, name: str, limits: Limits, *, several: bool) -> list[Any]:
    """The one value of a document; or with `several` those of a table, whose reader checks its numbers."""
    values: list[Any] = []
    walked = count(1)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            place = f"{name}, row {len(values) + 1}" if values else name
            raise InputError.at(place, f"the key {quoted(key)} is given twice in one object. Keep one.")
        return found

    def check_depth(depth: int) -> None:
        check_limit(limits, "max_nesting", depth, name, "levels of nesting", "Flatten the JSON")

    def check(value: Any, path: str, depth: int) -> None:
        if isinstance(value, dict | list):
            check_depth(depth)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if not next(walked) % _ITEMS_BETWEEN_CHECKPOINTS:
                    checkpoint()
                if not several or isinstance(item, dict | list):
                    check(key, path, depth)
                    check(item, f"{path}.{key}" if isinstance(key, str) else f"{path}[{key}]", depth + 1)
        elif isinstance(value, float) and not math.isfinite(value):
            message = f"{json.dumps(value)} is not a finite number. Give one, or remove the field or row."
            raise InputError.at(f"{name}, {quoted(path.lstrip('.'))[1:-1]}".rstrip(", "), message)
        elif isinstance(value, str) and _LONE_SURROGATE.search(value):
            raise InputError.at(name, r"a \u escape is half of a character. Save the file again as UTF-8.")

    decoder, position = json.JSONDecoder(object_pairs_hook=unique), 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            if values and not several:
                raise json.JSONDecodeError("there is more after the end of the value", text, space.end())
            value, position = decoder.raw_decode(text, space.end())
            check(value, "", 1)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError.at(f"{name}, line {error.lineno}, column {error.colno}", _explained(error)) from None
    except RecursionError:
        check_depth(limits.max_nesting + 1)
    except InputError:
        raise
    except ValueError:
        raise InputError.at(name, "a number has thousands of digits. Correct it.") from None
    if not values:
        raise InputError.at(name, "this is empty. Send a JSON object.")
    return values


def _explained(error: json.JSONDecodeError) -> str:
    rest, before = error.doc[error.pos : error.pos + 200], error.doc[: error.pos].rstrip()
    if not rest.strip() or error.msg.startswith("Unterminated"):
        return "the JSON ends too soon. Is it truncated, or is a closing bracket or quote missing?"
    if re.match(r",\s*[\]}]", rest) or (before.endswith(",") and rest[0] in "]}"):
        return "JSON allows no comma after the last item. Remove it."
    for pattern, hint in _HINTS:
        if re.match(pattern, rest):
            return f"{hint}."
    reason = error.msg.removesuffix(" at")
    return f"this is not valid JSON ({reason[0].lower()}{reason[1:]}) at {quoted(rest[:20])}. Correct it."
