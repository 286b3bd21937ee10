"""Replies that are made as they are sent. Return one from the function that a `Pool` runs."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import anyio
import pyarrow as pa
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from dpvar.effort import checkpoint
from dpvar.estimates.row_tables import as_dicts
from dpvar.write.tables import MEDIA_TYPES, TableFormat, write_table
from dpvar_service.problems import Kind, ProblemError
from dpvar_service.work.lanes import Lane

_PART_BYTES = 2**20
_PATIENCE_SECONDS = 60
"""For the caller to take one part."""
_ROWS_IN_PYTHON = 250
"""Rows that the interpreter encodes between checkpoints."""
_ROWS_IN_ARROW = 2**15


class Stream(Response):
    """Its first MiB is made before the status is sent, so that most failures are still clear errors.

    A later one breaks the connection, which keeps half a file from passing for a whole one.
    """

    def __init__(
        self, pieces: Iterable[bytes], media_type: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self.status_code, self.media_type, self.background = 200, media_type, None
        self.init_headers(headers)
        self._pieces = iter(pieces)

    def begin(
        self, run: Callable[[Callable[[], bytes]], Awaitable[bytes]], sending: Lane, caller: str
    ) -> None:
        """On a thread of the pool. `run` calls a function on another, for each later part."""
        self._run, self._sending, self._caller = run, sending, caller
        self.body = self._next_part()

    def _next_part(self) -> bytes:
        """Shorter than `_PART_BYTES` only if it is the last."""
        part = bytearray()
        for piece in self._pieces:
            part += piece
            if len(part) >= _PART_BYTES:
                break
            checkpoint()
        return bytes(part)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if len(self.body) < _PART_BYTES:
            self.headers["Content-Length"] = str(len(self.body))
            return await super().__call__(scope, receive, send)
        # Each holds a batch in memory for as long as its caller takes to read.
        if not self._sending.try_enter(self._caller):
            detail = "Too many large replies are being sent. Finish reading one, or try again shortly."
            raise ProblemError(Kind.RATE_LIMITED, detail, {"Retry-After": "2"})
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            with suppress(ClientDisconnect, TimeoutError):
                await self._send_parts(send)
        finally:
            self._sending.leave(self._caller)
            self._pieces = iter(())

    async def _send_parts(self, send: Send) -> None:
        while True:
            more = len(self.body) >= _PART_BYTES
            with anyio.fail_after(_PATIENCE_SECONDS * max(len(self.body) / _PART_BYTES, 1)):
                await send({"type": "http.response.body", "body": self.body, "more_body": more})
            if not more:
                return
            self.body = await self._run(self._next_part)


def table_file(reader: pa.RecordBatchReader, format: TableFormat, headers: Mapping[str, str]) -> Stream:
    step = _ROWS_IN_PYTHON if format == "xlsx" else _ROWS_IN_ARROW

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in reader:
            for start in range(0, len(batch), step):
                checkpoint()
                yield batch.slice(start, step)

    pieces = write_table(pa.RecordBatchReader.from_batches(reader.schema, batches()), format)
    return Stream(pieces, MEDIA_TYPES[format], headers)


def json_reply(reply: Any) -> Stream:
    """Of a model or a dict. A field that is an Arrow table of estimates is sent as a list of rows."""
    return Stream(_json_pieces(dict(reply)), "application/json")


def _json_pieces(fields: dict[str, Any]) -> Iterator[bytes]:
    for i, (name, value) in enumerate(fields.items()):
        yield b"%b%b:" % (b"," if i else b"{", to_json(name))
        if not isinstance(value, pa.Table):
            yield to_json(value)
            continue
        yield b"["
        for start in range(0, len(value), _ROWS_IN_PYTHON):
            yield b"," * bool(start) + to_json(as_dicts(value.slice(start, _ROWS_IN_PYTHON)))[1:-1]
        yield b"]"
    yield b"}"
