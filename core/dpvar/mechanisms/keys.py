"""The key at the head of every random draw's address."""

from dpvar.release.content import text_keys
from dpvar.release.model import Release


def job_key(seed: int, purpose: str, release: Release) -> int:
    """Purpose and content keep a simulated release, its bootstrap and other releases from sharing noise."""
    return int(text_keys([f"{seed}/{purpose}/{release.content_hash}"])[0])
