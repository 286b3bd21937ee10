"""JSON, read strictly where leniency would hide a mistake."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.tables.findings import check_limit
from dpvar.tables.formats.encoding import decode
from dpvar.tables.formats.source import BLOCK, Source, check_size, scratch_folder, unpack
from dpvar.tables.sheet import quoted

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+(?:"|\\?\Z)'
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_HINTS = [
    (r"//|/\*|#", "JSON has no comments. Remove it"),
    ("```", "this is a Markdown code fence. Remove it"),
    ("['\u2018\u2019\u201c\u201d]", 'JSON takes straight double quotes. Use "'),
    ("True|False|None", "JSON spells these true, false and null. Use those"),
    ("\u00a0", "this is a no-break space. Use a plain one"),
]


class _NotFiniteError(Exception):
    pass


def read_json(source: Source, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The value in a JSON file, such as a job or a spec."""
    check_size([source], limits)
    with scratch_folder() as scratch:
        file, *others = unpack(source, limits, scratch)
        if others:
            raise InputError.at(source.name, "the archive holds several files. Send the JSON file alone.")
        check_document_size(file.size(), source.name, limits)
        return parse_json(Path(file.path).read_bytes(), source.name, limits)


def parse_json(data: bytes, name: str, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The value of JSON text in any usual encoding. Repeated keys, NaN and deep nesting are refused."""
    check_document_size(len(data), name, limits)
    text = decode(data, name)
    if not text.strip():
        raise InputError.at(name, "this is empty. Send a JSON object.")
    values = json_values(text, name, limits, several=False, finite=True)
    return values[0]


def check_document_size(size: int, name: str, limits: Limits) -> None:
    check_limit(limits, "max_document_bytes", size, name, "bytes of JSON or xlsx", "Use CSV or Parquet")


def json_values(text: str, name: str, limits: Limits, *, several: bool, finite: bool) -> list[Any]:
    """The values that follow one another in `text`: one, or with `several` those of JSON Lines."""
    _check_nesting(text, name, limits)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            place = f"{name}, row {len(values) + 1}" if values else name
            raise InputError.at(place, f"the key {quoted(key)} is given twice in one object. Keep one.")
        return found

    number = _finite if finite else float
    decoder = json.JSONDecoder(object_pairs_hook=unique, parse_constant=number, parse_float=number)
    space, position = re.compile(r"[ \t\r\n]*+"), 0
    values: list[Any] = []
    try:
        while (position := _end(space, text, position)) < len(text):
            if values and not several:
                raise json.JSONDecodeError("there is more after the end of the value", text, position)
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError.at(_place(name, text, error.pos), _explained(error)) from None
    except _NotFiniteError as error:
        raise _not_finite(name, text, str(error)) from None
    except InputError:
        raise
    except ValueError:
        raise InputError.at(name, "a number has thousands of digits. Correct it.") from None
    if not values:
        raise InputError.at(name, "this holds no JSON value. Save it again as JSON.")
    if re.search(r"\\u[dD][89a-fA-F]", text) and _LONE_SURROGATE.search(
        json.dumps(values, ensure_ascii=False)
    ):
        raise InputError.at(name, r"a \u escape is half of a character. Save the file again as UTF-8.")
    return values


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise _NotFiniteError(text)
    return number


def _not_finite(name: str, text: str, token: str) -> InputError:
    """Names the field as well as the line, since programs write JSON on one line."""
    message = f"{token[:40]} is not a finite number. Give a number, or remove the field or row."
    try:
        pending: list[tuple[str, Any]] = [("", json.loads(text))]
    except ValueError:
        pending = []
    while pending:
        path, value = pending.pop()
        if isinstance(value, float) and not math.isfinite(value):
            return InputError.at(f"{name}, {path.lstrip('.')}".rstrip(", "), message)
        if isinstance(value, dict):
            pending += [(f"{path}.{quoted(key)[1:-1]}", item) for key, item in reversed(value.items())]
        elif isinstance(value, list):
            pending += [(f"{path}[{i}]", value[i]) for i in reversed(range(len(value)))]
    return InputError.at(name, message)


def _check_nesting(text: str, name: str, limits: Limits) -> None:
    """Counts brackets before parsing, since the parser recurses."""
    outside_strings = re.sub(_STRING, "", text, flags=re.DOTALL).encode(errors="replace")
    brackets, depth = outside_strings.translate(None, _NOT_BRACKETS), 0
    for start in range(0, len(brackets), BLOCK):
        block = np.frombuffer(brackets[start : start + BLOCK], np.uint8)
        depths = depth + np.cumsum(np.where((block == ord("[")) | (block == ord("{")), 1, -1))
        check_limit(limits, "max_nesting", int(depths.max()), name, "levels of nesting", "Flatten the JSON")
        depth = int(depths[-1])


def _place(name: str, text: str, position: int) -> str:
    before = text[:position].replace("\r\n", "\n").replace("\r", "\n")
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return f"{name}, line {line}, column {column}"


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
