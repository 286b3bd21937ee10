"""What work will cost, from sizes alone."""

from dpvar.release.model import Release


def release_bytes(release: Release) -> int:
    """In memory, with the index of its geographies' names."""
    counts = sum(12 * len(counts.cells) + 24 * len(counts) for counts in release.counts)
    return int(counts + 4 * sum(ids.nbytes for ids in release.tree.ids) + release.geographies.nbytes)
