"""The two things that the sync and async clients do differently. generate.py swaps the names."""

from collections.abc import Callable
from time import sleep
from typing import TypeVar

from anyio import sleep as async_sleep
from anyio import to_thread

__all__ = ["async_call", "async_sleep", "call", "sleep"]

T = TypeVar("T")


def call(function: Callable[[], T]) -> T:
    return function()


async def async_call(function: Callable[[], T]) -> T:
    return await to_thread.run_sync(function)
