"""What the Census Bureau published about each state in 2020, and how its spine treats them."""

from dpvar.census.geography import STATES

PUERTO_RICO = "72"

# From the 2020 census: resident population, counties, and roughly the percentage of non-Hispanic whites.
_STATES = {
    "01": (5_024_279, 67, 63), "02": (733_391, 30, 58), "04": (7_151_502, 15, 53),
    "05": (3_011_524, 75, 69), "06": (39_538_223, 58, 35), "08": (5_773_714, 64, 65),
    "09": (3_605_944, 8, 63), "10": (989_948, 3, 59), "11": (689_545, 1, 38),
    "12": (21_538_187, 67, 52), "13": (10_711_908, 159, 50), "15": (1_455_271, 5, 22),
    "16": (1_839_106, 44, 79), "17": (12_812_508, 102, 58), "18": (6_785_528, 92, 76),
    "19": (3_190_369, 99, 83), "20": (2_937_880, 105, 72), "21": (4_505_836, 120, 81),
    "22": (4_657_757, 64, 56), "23": (1_362_359, 16, 90), "24": (6_177_224, 24, 47),
    "25": (7_029_917, 14, 68), "26": (10_077_331, 83, 72), "27": (5_706_494, 87, 76),
    "28": (2_961_279, 82, 55), "29": (6_154_913, 115, 76), "30": (1_084_225, 56, 83),
    "31": (1_961_504, 93, 76), "32": (3_104_614, 17, 46), "33": (1_377_529, 10, 87),
    "34": (9_288_994, 21, 52), "35": (2_117_522, 33, 37), "36": (20_201_249, 62, 53),
    "37": (10_439_388, 100, 61), "38": (779_094, 53, 82), "39": (11_799_448, 88, 76),
    "40": (3_959_353, 77, 61), "41": (4_237_256, 36, 72), "42": (13_002_700, 67, 74),
    "44": (1_097_379, 5, 69), "45": (5_118_425, 46, 62), "46": (886_667, 66, 80),
    "47": (6_910_840, 95, 71), "48": (29_145_505, 254, 40), "49": (3_271_616, 29, 75),
    "50": (643_077, 14, 89), "51": (8_631_393, 133, 59), "53": (7_705_281, 39, 64),
    "54": (1_793_716, 55, 89), "55": (5_893_718, 72, 79), "56": (576_851, 23, 81),
    "72": (3_285_874, 78, 1),
}  # fmt: skip

POPULATIONS = {state: facts[0] for state, facts in _STATES.items()}
"""These were published without noise."""
COUNTIES = {state: facts[1] for state, facts in _STATES.items()}
MEAN_COUNTIES = {state: POPULATIONS[state] / counties for state, counties in COUNTIES.items()}
WHITE_PERCENTS = {state: facts[2] for state, facts in _STATES.items()}
NATION = frozenset(_STATES) - {PUERTO_RICO}

STRONG_MCD = frozenset(f"{code:02}" for code in (9, 23, 25, 26, 27, 33, 34, 36, 42, 44, 50, 55))
"""Where the spine follows county subdivisions, and not places."""

VILLAGES_ARE_TOWNS, BOROUGHS_ARE_IN_TOWNS = frozenset({"55"}), frozenset({"09"})
"""In the rest of those states a village lies within a county subdivision, and a borough is one."""
WITH_TRIBAL_AREAS = frozenset(
    f"{code:02}"
    for code in (
        *(1, 2, 4, 6, 8, 9, 12, 13, 15, 16, 18, 19, 20, 22, 23, 25, 26, 27, 28, 30, 31, 32, 35, 36),
        *(37, 38, 40, 41, 45, 46, 47, 48, 49, 51, 53, 55, 56),
    )
)
"""These are two nodes of the spine: their tribal areas, and the rest."""

_POSTAL_CODES = (
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ NM NY NC "
    "ND OH OK OR PA RI SC SD TN TX UT VT VA WA WV WI WY PR"
)
POSTAL_CODES = dict(zip(STATES, _POSTAL_CODES.split(), strict=True))
_NAMES = {
    name.casefold(): code
    for code, postal in POSTAL_CODES.items()
    for name in (STATES[code], postal, f"US-{postal}", f"G{code}", f"G{code}0")
}


def state_code(name: str) -> str:
    """The FIPS code for a state's name, postal code, GEOID or GISJOIN. Anything else stays as it is."""
    bare = name.strip().casefold().replace("_", " ").removeprefix("0400000us").removeprefix("04000us")
    return f"{int(bare):02}" if bare.isdecimal() and len(bare) < 9 else _NAMES.get(bare, name)


def is_tribal(area: str) -> bool:
    """Whether the spine sets apart the area with this AIANHH code. An area given by name is taken to be."""
    if not area[:4].isdecimal():
        return bool(area)
    code = int(area[:4])
    return 1 <= code <= 4989 or 5000 <= code <= 7999 or 9000 <= code <= 9499
