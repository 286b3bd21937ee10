"""Requests that get through restarts, rate limits and dropped connections."""

import os
import shutil
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import httpx

from dpvar_client._bodies import Tables, encoded, parts
from dpvar_client._concurrency import async_call, async_sleep
from dpvar_client._errors import ApiError, UnreachableError, refusal
from dpvar_client._retries import Retries


class AsyncSession:
    def __init__(self, http: httpx.AsyncClient, retry_for: float) -> None:
        self.http = http
        self._retry_for = retry_for

    async def send(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        body: object = None,
        tables: "Mapping[str, Tables | None] | None" = None,
        sink: IO[bytes] | None = None,
        repeatable: bool = True,
        retry: bool = True,
        deletes: bool = False,
    ) -> httpx.Response:
        """`body` is JSON; with `tables` it is the part `spec`. A `sink` takes the reply's content."""
        given = {name: value for name, value in (params or {}).items() if value is not None}
        options: dict[str, Any] = {"params": given, "headers": dict(headers or {})}
        retries = Retries(self._retry_for if retry else 0, repeatable=repeatable)
        with ExitStack() as files:
            if tables and any(table is not None for table in tables.values()):
                options["files"] = await async_call(lambda: parts(files, body, tables))
            elif body is not None:
                options["content"] = encoded(body)
                options["headers"]["Content-Type"] = "application/json"
            while True:
                try:
                    reply = await self._attempt(method, path, options, sink)
                except httpx.TransportError as error:
                    if (pause := retries.after_error(error)) is None:
                        why = str(error) or type(error).__name__
                        message = f"No reply from {self.http.base_url}: {why}. Is dpvar running there?"
                        raise UnreachableError(message) from error
                else:
                    if reply.is_success or (deletes and reply.status_code == 404 and retries.may_have_acted):
                        return reply
                    if (pause := retries.after_reply(reply)) is None:
                        raise refusal(reply)
                await async_sleep(pause)

    async def _attempt(
        self, method: str, path: str, options: dict[str, Any], sink: IO[bytes] | None
    ) -> httpx.Response:
        async with self.http.stream(method, path, **options) as reply:
            if sink is None or not reply.is_success:
                await reply.aread()
            else:
                sink.seek(0)
                sink.truncate()
                async for piece in reply.aiter_bytes():
                    sink.write(piece)
            return reply

    async def json(self, method: str, path: str, **options: Any) -> Any:
        return decoded(await self.send(method, path, **options))

    async def create(self, path: str, key: str | None, **options: Any) -> Any:
        """A POST that takes effect once, however often it is sent."""
        return await self.json("POST", path, headers={"Idempotency-Key": key or str(uuid.uuid4())}, **options)

    async def delete(self, path: str, **params: Any) -> None:
        """A 404 after an attempt whose reply was lost means that the attempt worked."""
        await self.send("DELETE", path, params=params, deletes=True)

    async def pages(self, path: str, field: str, **params: Any) -> AsyncIterator[Any]:
        while True:
            page = await self.json("GET", path, params=params)
            for item in page[field]:
                yield item
            if page["next"] is None:
                return
            # Only the cursor is taken, since behind a proxy `next` can name a host that must not get the key.
            params["cursor"] = httpx.URL(page["next"]).params["cursor"]

    async def save(self, file: str | os.PathLike[str], method: str, path: str, **options: Any) -> Path:
        """The file appears only when it is whole. It keeps the mode of an earlier one, and any link to it."""
        named = Path(file).expanduser()
        target = named.resolve()
        draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
        try:
            draft.touch(0o600 if target.exists() else 0o666)
            with draft.open("wb") as sink:
                await self.send(method, path, sink=sink, **options)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
            return named
        finally:
            draft.unlink(missing_ok=True)


def decoded(reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        message = f"{reply.url} did not answer with JSON. Check that this is the address of a dpvar server."
        raise ApiError(message, reply.status_code) from None
