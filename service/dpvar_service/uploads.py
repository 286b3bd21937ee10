"""Multipart bodies, streamed to disk off the event loop."""

import hashlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from fastapi import Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from pydantic import BaseModel
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from dpvar.errors import InputError, suggestion
from dpvar.read.formats.source import Source
from dpvar_service.bodies import BODY_MODELS, declared_length, media_type, too_large
from dpvar_service.context import Context
from dpvar_service.problems import Kind, ProblemError

MULTIPART = "multipart/form-data"
_BATCH_BYTES = 2**20


@dataclass(frozen=True)
class Part:
    """How a part is documented, and how many files it may hold."""

    description: str
    most: int = 1
    required: bool = False
    model: type[BaseModel] | None = None
    """For a part that holds JSON."""


class Upload:
    """The parts of one body, each in a file."""

    def __init__(self, folder: Path, allowed: Mapping[str, Part]) -> None:
        self._folder = folder
        self._allowed = allowed
        self._files: dict[str, list[Source]] = {name: [] for name in allowed}
        self._digests: dict[str, list[str]] = {name: [] for name in allowed}
        self._header = [b"", b""]
        self._disposition = b""
        self._name = ""
        self._file: IO[bytes] | None = None
        self._hash = hashlib.sha256()
        self._ended = False

    def all(self, name: str) -> list[Source]:
        """Errors call a lone file by its part's name, and one of several by its own."""
        files = self._files[name]
        return [Source(name, files[0].path, files[0].name)] if len(files) == 1 else files

    def one(self, name: str) -> Source | None:
        return next(iter(self.all(name)), None)

    def digests(self) -> dict[str, list[str]]:
        return self._digests

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._add_to_header(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._add_to_header(1, data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": lambda data, start, end: self._write(data[start:end]),
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def check_complete(self) -> None:
        if not self._ended:
            raise _malformed("it ends before its closing boundary")
        for name, part in self._allowed.items():
            if part.required and not self._files[name]:
                raise InputError.at(name, f"this part is required. With curl, add -F {name}=@FILE.")

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _add_to_header(self, side: int, data: bytes) -> None:
        self._header[side] += data
        if len(self._header[side]) > 8192:
            raise _malformed("a part's header is too long")

    def _end_header(self) -> None:
        if self._header[0].lower() == b"content-disposition":
            self._disposition = self._header[1]
        self._header = [b"", b""]

    def _begin_part(self) -> None:
        options, self._disposition = parse_options_header(self._disposition)[1], b""
        self._name = name = options.get(b"name", b"").decode(errors="replace")
        if name not in self._allowed:
            raise InputError.at(name[:100] or "body", f"unknown part. {suggestion(name, self._allowed)}")
        files, most = self._files[name], self._allowed[name].most
        if len(files) == most:
            raise InputError.at(name, f"this part may come {most} time(s), but came more often. Send fewer.")
        # The caller's file name is only ever a label.
        label = PureWindowsPath(options.get(b"filename", b"").decode(errors="replace")).name[:200]
        if not label or any(label == other.name for other in files):
            label = f"{label or name} ({len(files) + 1})"
        files.append(Source(label, self._folder / f"{name}-{len(files)}"))
        self._file, self._hash = files[-1].path.open("wb"), hashlib.sha256()

    def _write(self, data: bytes) -> None:
        if self._file is not None:
            self._file.write(data)
            self._hash.update(data)

    def _end_part(self) -> None:
        self.close()
        self._digests[self._name].append(self._hash.hexdigest())

    def _end(self) -> None:
        self._ended = True


@asynccontextmanager
async def received(request: Request, context: Context, parts: Mapping[str, Part]) -> AsyncIterator[Upload]:
    """The files are removed when the block ends."""
    if (kind := media_type(request)) != MULTIPART:
        detail = f'Content-Type: this must be {MULTIPART}, but got "{kind[:100]}". With curl, use -F.'
        raise ProblemError(Kind.UNSUPPORTED_MEDIA_TYPE, detail)
    if not (boundary := parse_options_header(request.headers["content-type"])[1].get(b"boundary")):
        raise _malformed("its Content-Type names no boundary")
    limit = context.settings.limits.max_bytes
    refusal = too_large(limit, "Compress the files, or ask the operator to raise DPVAR_MAX_BYTES.")
    if declared_length(request) > limit:
        raise refusal
    async with contextmanager_in_threadpool(context.store.arrays.scratch.folder()) as folder:
        upload, batch, size = Upload(folder, parts), bytearray(), 0
        try:
            parser = upload.parser(boundary)
            async for piece in request.stream():
                if (size := size + len(piece)) > limit:
                    raise refusal
                batch += piece
                if len(batch) >= _BATCH_BYTES:
                    await run_in_threadpool(parser.write, bytes(batch))
                    batch.clear()
            await run_in_threadpool(parser.write, bytes(batch))
        except FormParserError:
            raise _malformed("it is not valid multipart data") from None
        finally:
            upload.close()
        upload.check_complete()
        yield upload


def multipart_content(parts: Mapping[str, Part]) -> dict[str, Any]:
    properties = {name: _documented(part) for name, part in parts.items()}
    required = [name for name, part in parts.items() if part.required]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return {MULTIPART: {"schema": schema}}


def _documented(part: Part) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "string", "format": "binary"}
    if part.model is not None:
        BODY_MODELS[part.model.__name__] = part.model
        schema = {"$ref": f"#/components/schemas/{part.model.__name__}"}
    return {
        **(schema if part.most == 1 else {"type": "array", "items": schema}),
        "description": part.description,
    }


def _malformed(why: str) -> ProblemError:
    return ProblemError(Kind.BAD_REQUEST, f"body: {why}. Let your HTTP client build the body and its header.")
