"""Record ids, which sort by the time they were made and cannot be guessed."""

import re
import secrets
import time

ID_PATTERN = r"^[a-z]{3}_[0-9a-f]{30}$"


def new_id(prefix: str) -> str:
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"


def searchable(text: str) -> str:
    """`text` if it could be an id, or else "", which matches none. PostgreSQL rejects some characters."""
    return text if re.fullmatch(ID_PATTERN, text) else ""
