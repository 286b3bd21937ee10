"""The keys at the head of every random draw's address."""

import hashlib
from collections.abc import Iterable

import numpy as np

from dpvar.arrays import Keys
from dpvar.release.model import Release


def text_keys(texts: Iterable[str]) -> Keys:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def job_key(seed: int, purpose: str, release: Release) -> int:
    """Purpose and content keep a simulated release, its bootstrap and other releases from sharing noise."""
    return int(text_keys([f"{seed}/{purpose}/{release.content_hash}"])[0])
