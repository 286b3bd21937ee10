"""Turns the errors that users can act on into a message and an exit code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from dpvar.errors import InputError, MechanismError
from dpvar_store.errors import StoreError, UnavailableError

REFUSED = 2
FAILED = 1


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _leave(str(error), REFUSED)
    except UnavailableError as error:
        from dpvar_worker.logs import cause_of

        _leave(f"{error} ({cause_of(error)})", FAILED)
    except (StoreError, MechanismError) as error:
        _leave(str(error), FAILED)
    except OSError as error:
        _leave(f"{error.filename}: {error.strerror}." if error.filename else str(error), FAILED)


@contextmanager
def reading_settings() -> Iterator[None]:
    """Names the variable that is wrong, but not its value, which may hold a password."""
    from pydantic import ValidationError

    from dpvar.errors import Problem

    try:
        yield
    except ValidationError as error:
        rules = [
            (str(found["loc"][0]), found["msg"].removeprefix("Value error, ")) for found in error.errors()
        ]
        raise InputError(*(Problem(f"DPVAR_{name.upper()}", f"{rule}.") for name, rule in rules)) from None


def _leave(message: str, code: int) -> NoReturn:
    for line in message.splitlines():
        print(f"error: {line}", file=sys.stderr)
    raise SystemExit(code)
