"""Record ids, which sort by the time they were made and cannot be guessed."""

import re
import secrets
import time

ID_PATTERN = r"^[a-z]{3}_[0-9a-f]{30}$"


def new_id(prefix: str) -> str:
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"


def made_at(record_id: str) -> float:
    """In seconds since 1970, or 0 if this is no id."""
    return min(int(searchable(record_id)[4:18] or "0", 16) / 1e6, time.time())


def searchable(text: str) -> str:
    """`text` if it could be an id, or else "", which matches none. PostgreSQL rejects some characters."""
    return text if re.fullmatch(ID_PATTERN, text) else ""
