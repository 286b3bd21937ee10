import math
from collections import defaultdict

import numpy as np
import pyarrow as pa

from dpvar.mechanisms.census.frame import BLOCK, COUNTY, Frame
from dpvar.mechanisms.census.pieces import Pieces
from dpvar.mechanisms.census.spine import dhc_spine, pl94_spine
from dpvar.release.tree import Tree


def groups_of(spine, depth):
    return sorted(sorted(run) for run in map(list, np.split(spine.order, spine.starts[depth][1:-1])))


def plain_block_groups(blocks):
    """The Bureau's rule, one block at a time. A block is (county, tract, place, tribal area, quarters)."""
    tracts = defaultdict(lambda: defaultdict(list))
    for number, (county, tract, *key) in enumerate(blocks):
        tracts[county, tract, key[1] > 0][tuple(key)].append(number)
    for keys in tracts.values():
        length = math.isqrt(sum(map(len, keys.values()))) + 13
        for numbers in keys.values():
            yield from (numbers[start : start + length] for start in range(0, len(numbers), length))


def test_optimised_block_groups_follow_the_bureaus_rule():
    rng = np.random.default_rng(0)
    county, tract = np.divmod(np.sort(rng.integers(0, 12, 3000)), 4)
    place, area, quarters = (
        rng.choice(3, 3000, p=p) for p in ([0.6, 0.3, 0.1], [0.9, 0.07, 0.03], [0.96, 0.03, 0.01])
    )
    pieces = Pieces.of(
        3000, floor=BLOCK, county=county, tract=tract, place=place, tribal_area=area, order=np.arange(3000)
    )
    spine = pl94_spine(pieces, np.arange(3000), np.eye(3, dtype=bool)[quarters])
    blocks = zip(county, tract, place, area, quarters, strict=True)
    assert groups_of(spine, 4) == sorted(plain_block_groups(list(blocks)))
    assert [len(starts) - 1 for starts in spine.starts[:4]] == [1, 2, 6, 24]


def test_an_only_child_passes_its_share_up_unless_it_stands_for_a_whole_county():
    pieces = Pieces.of(4, floor=[BLOCK, BLOCK, BLOCK, COUNTY], county=[0, 1, 1, 2], order=np.arange(4))
    classes = pl94_spine(pieces, np.arange(4), np.ones((4, 1), bool)).budget_classes()
    assert classes[COUNTY].tolist() == [3, 2, 0]


def test_the_dhcs_block_groups_never_cross_a_school_district_or_a_tabulation_block_group():
    school, group = np.random.default_rng(0).integers(1, 4, (2, 90))
    pieces = Pieces.of(90, floor=BLOCK, school_district=school, block_group=group, order=np.arange(90))
    groups = groups_of(dhc_spine(pieces, np.arange(90), np.ones((90, 1), bool)), 6)
    assert groups == sorted(list(np.flatnonzero(3 * school + group == key)) for key in range(4, 13))


def frame(states, **columns):
    codes = {"state": states, **dict.fromkeys(["county", "tract", "block_group"], ["1"] * len(states))}
    codes["block"] = [str(1000 + i) for i in range(len(states))]
    return Frame.of(Tree.from_leaves(pa.table(codes)), pa.table(columns))


def test_only_some_area_codes_are_tribal():
    codes = ["0001", "4989", "4990", "5000", "7999", "8000", "9000", "9499", "9500", "9999", ""]
    tribal = frame(["40"] * len(codes), aian_area=codes).tribal_areas > 0
    assert [code for code, is_tribal in zip(codes, tribal, strict=True) if is_tribal] == [
        "0001",
        "4989",
        "5000",
        "7999",
        "9000",
        "9499",
    ]


def test_the_spine_follows_subdivisions_in_strong_states_but_not_in_their_tribal_areas():
    columns = {
        "place": list("aabaabaab"),
        "county_subdivision": list("xyyxyyxyy"),
        "aian_area": [""] * 6 + ["0100"] * 3,
    }
    ohio, maine, tribal = frame(["39"] * 3 + ["55"] * 6, **columns).places.reshape(3, 3)
    assert ohio[0] == ohio[1] != ohio[2]
    assert maine[0] != maine[1] == maine[2]
    assert tribal[0] == tribal[1] != tribal[2]
