"""The doubts that come with a release, whatever made its replicates."""

from dpvar.doubts import Doubt, notes
from dpvar.flags import Flag
from dpvar.release.model import Release

_LEAVE_GAPS = ("place", "elementary_school_district", "secondary_school_district")
"""Areas that do not add up to their state."""


def release_doubts(release: Release) -> list[Doubt]:
    partial = [~release.whole(depth) for depth in range(len(release.tree.levels))]
    found = notes("reading", release.warnings)
    if any(some.any() for some in partial):
        found.append(Doubt("incomplete_geography", _text(release), Flag.INCOMPLETE_GEOGRAPHY, partial))
    return found


def _text(release: Release) -> str:
    tree = release.tree
    partial = {
        level.replace("_", " "): (level, ids)
        for depth, level in enumerate(tree.levels)
        if depth and len(ids := tree.ids[depth].filter(~release.whole(depth)))
    }
    if not (release.census and partial):
        return (
            "The table is part of a larger one, so a row flagged `incomplete_geography` is only the sum of "
            "what you uploaded, with the error of that sum."
        )
    listed = "; ".join(
        f"{words} {ids[0]}" + (f" and {len(ids) - 1:,} more" if len(ids) > 1 else "")
        for words, (_, ids) in partial.items()
    )
    words = next((words for words in partial if words != "state"), "state")
    level = partial[words][0]
    remedy = f'If you have all of each {words}, set `top_level` to "{level}", or add its own row to the file.'
    if tree.levels[-1] in _LEAVE_GAPS:
        remedy = "For a state's own error, download its own row."
    return (
        f"Nothing shows that you have all of these: {listed}. Their rows are flagged "
        "`incomplete_geography`, and are only the sum of what you uploaded, with the error of that sum. For "
        f"the whole geography the error is smaller, often ten times. {remedy}"
    )
