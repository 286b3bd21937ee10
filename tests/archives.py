"""The data folders that earlier releases stored."""

import tarfile


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        # Debian 12's Python, 3.11.2, has no filters, and from 3.12 leaving one out is deprecated.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)


def as_then(now, then):
    """Without the fields that later versions have added."""
    if isinstance(then, dict):
        return {name: as_then(now[name], inner) for name, inner in then.items()}
    return [as_then(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now
