"""Multipart bodies, streamed to disk off the event loop."""

import hashlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from pydantic import BaseModel
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.http import parse_options_header
from werkzeug.sansio.multipart import Data, Field, File, MultipartDecoder, NeedData, State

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

    def __init__(self, folder: Path, allowed: Mapping[str, Part], boundary: str) -> None:
        self._folder = folder
        self._allowed = allowed
        self._decoder = MultipartDecoder(boundary.encode(), max_form_memory_size=4 * _BATCH_BYTES)
        self._files: dict[str, list[Source]] = {name: [] for name in allowed}
        self._hashes: dict[str, list[Any]] = {name: [] for name in allowed}
        self._name = ""

    def all(self, name: str) -> list[Source]:
        """Errors call a lone file by its part's name, and one of several by its own."""
        files = self._files[name]
        return [replace(files[0], name=name)] if len(files) == 1 else files

    def one(self, name: str) -> Source | None:
        return next(iter(self.all(name)), None)

    def digests(self) -> dict[str, list[str]]:
        return {name: [own.hexdigest() for own in hashes] for name, hashes in self._hashes.items()}

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), _BATCH_BYTES):
            self._decoder.receive_data(data[start : start + _BATCH_BYTES])
            while not isinstance(event := self._decoder.next_event(), NeedData):
                if isinstance(event, Field | File):
                    self._begin_part(event.name or "", getattr(event, "filename", ""))
                elif isinstance(event, Data):
                    with self._files[self._name][-1].path.open("ab") as file:
                        file.write(event.data)
                    self._hashes[self._name][-1].update(event.data)

    def check_complete(self) -> None:
        if self._decoder.state is not State.EPILOGUE:
            raise _malformed("it ends before its closing boundary")
        for name, part in self._allowed.items():
            # A form sends each field that was left blank, as a part with no file's name and no content.
            self._files[name] = [one for one in self._files[name] if one.file_name or one.path.stat().st_size]
            if part.required and not self._files[name]:
                raise InputError.at(name, f"this part is required. With curl, add -F {name}=@FILE.")

    def _begin_part(self, name: str, file_name: str) -> None:
        if name not in self._allowed:
            raise InputError.at(name[:100] or "body", f"unknown part. {suggestion(name, self._allowed)}")
        self._name, files, most = name, self._files[name], self._allowed[name].most
        if len(files) == most:
            raise InputError.at(name, f"this part may come {most} time(s), but came more often. Send fewer.")
        # The caller's file name is only ever a label.
        label = own = PureWindowsPath(file_name).name[-200:]
        if not label or any(label == other.name for other in files):
            label = f"{label or name} ({len(files) + 1})"
        files.append(Source(label, self._folder / f"{name}-{len(files)}", own))
        files[-1].path.touch()
        self._hashes[name].append(hashlib.sha256())


@asynccontextmanager
async def received(request: Request, context: Context, parts: Mapping[str, Part]) -> AsyncIterator[Upload]:
    """The files are removed when the block ends."""
    if (kind := media_type(request)) != MULTIPART:
        detail = f'Content-Type: this must be {MULTIPART}, but got "{kind[:100]}". With curl, use -F.'
        raise ProblemError(Kind.UNSUPPORTED_MEDIA_TYPE, detail)
    if not (boundary := parse_options_header(request.headers["content-type"])[1].get("boundary")):
        raise _malformed("its Content-Type names no boundary")
    limit = context.settings.limits.max_bytes
    refusal = too_large(limit, "Compress the files, or ask the operator to raise DPVAR_MAX_BYTES.")
    if declared_length(request) > limit:
        raise refusal
    async with contextmanager_in_threadpool(context.store.arrays.scratch.folder()) as folder:
        upload, batch, size = Upload(folder, parts, boundary), bytearray(), 0
        try:
            async for piece in request.stream():
                if (size := size + len(piece)) > limit:
                    raise refusal
                batch += piece
                if len(batch) >= _BATCH_BYTES:
                    await run_in_threadpool(upload.write, bytes(batch))
                    batch.clear()
            await run_in_threadpool(upload.write, bytes(batch))
        except InputError:
            raise
        except (ValueError, RequestEntityTooLarge):
            raise _malformed("it is not valid multipart data") from None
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
