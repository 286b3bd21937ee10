"""Every number that the 2020 presets assume or were fitted to, under its basis.

They shape what a replicate draws, and never a published count. `python -m benchmarks.fit_census` repeats the
fits. The Bureau's own settings are in `presets/`, and its published totals in `dpvar.census.states`.
"""

import math

import numpy as np

# Rough national figures for 2020.
PEOPLE_PER_BLOCK = 53
PEOPLE_PER_BLOCK_GROUP = 1_400
PEOPLE_PER_TRACT = 3_900
PEOPLE_PER_COUNTY = 105_000
PEOPLE_PER_STATE = 6_400_000
PEOPLE_PER_HOUSEHOLD = 2.5
PEOPLE_PER_UNIT = 2.36
OCCUPIED = 0.903
INHABITED_BLOCKS = 0.7
WHITE_PERCENT = 58  # Not Hispanic.
TENURES = {"mortgage": 0.39, "owned_outright": 0.24, "rented_for_pay": 0.35, "no_rent_paid": 0.02}
VACANCIES = {
    "for_rent": 0.27,
    "rented_not_occupied": 0.03,
    "for_sale": 0.09,
    "sold_not_occupied": 0.04,
    "seasonal": 0.32,
    "migrant": 0.002,
    "other": 0.248,
}
# By `hhgq`: its share of the nation, the people in one facility, and the share who are adults.
HHGQ_SHARES = np.array([975.1, 5.9, 0.3, 4.9, 0.2, 8.4, 1.0, 4.2]) / 1000
FACILITY_SIZES = np.array([np.inf, 250, 25, 75, 40, 150, 100, 12])
ADULTS = np.array([0.775, 0.998, 0.15, 1, 0.95, 0.995, 0.998, 0.94])
# Millions of people, not Hispanic and Hispanic. The other combinations are given by their number of races.
COMMON_RACES = {
    "white": (191.7, 12.6),
    "black": (39.9, 1.2),
    "aian": (2.3, 1.5),
    "asian": (19.6, 0.27),
    "nhpi": (0.62, 0.07),
    "other": (1.7, 26.2),
    "white+black": (2.8, 0.25),
    "white+aian": (3.5, 0.5),
    "white+asian": (2.6, 0.1),
    "white+other": (2.3, 17.0),
    "black+other": (0.3, 0.7),
}
RARE_RACES = {2: (1.15, 0.6), 3: (0.85, 0.95), 4: (0.06, 0.13), 5: (0.005, 0.012), 6: (0.001, 0.002)}
# Millions of people in each five years of age from 0; and the share who are men.
FIVE_YEARS = (
    *(18.4, 20.1, 21.6, 22.0, 22.2, 22.2, 22.5, 21.9, 20.4, 19.9, 20.5),
    *(22.1, 21.3, 18.3, 14.9, 10.0, 6.3, 3.8, 1.9, 0.55, 0.07, 0.008, 0.001, 0.0001),
)
MEN_BY_AGE = {30: 0.51, 70: 0.47, 100: 0.25}
# For each relationship: its share of people in households, which is that of Illinois's table P17; the ages
# that the Bureau allows; and its deciles 1, 5 and 9 of age and its share of women, in 22,499 records of the
# Bureau's 2020 microdata.
RELATIONSHIPS = {
    "householder_alone": (11.8, (15, 115), (31, 61, 80), 0.56),
    "householder_with_others": (28.1, (15, 115), (29, 50, 74), 0.49),
    "opposite_sex_spouse": (17.9, (15, 115), (31, 51, 72), 0.6),
    "opposite_sex_partner": (2.5, (15, 115), (23, 35, 61), 0.42),
    "same_sex_spouse": (0.18, (15, 115), (28, 49, 68), 0.5),
    "same_sex_partner": (0.14, (15, 115), (24, 43, 60), 0.43),
    "biological_child": (28.3, (0, 89), (3, 13, 31), 0.48),
    "adopted_child": (0.55, (0, 89), (5, 15, 30), 0.43),
    "stepchild": (1.0, (0, 89), (8, 16, 28), 0.47),
    "sibling": (1.26, (0, 115), (20, 34, 66), 0.42),
    "parent": (1.26, (30, 115), (51, 69, 88), 0.76),
    "grandchild": (2.26, (0, 74), (1, 10, 22), 0.46),
    "parent_in_law": (0.29, (30, 115), (59, 72, 83), 0.75),
    "child_in_law": (0.36, (15, 89), (23, 32, 52), 0.49),
    "other_relative": (1.31, (0, 115), (6, 24, 67), 0.55),
    "housemate": (1.75, (0, 115), (19, 28, 61), 0.4),
    "foster_child": (0.1, (0, 20), (1, 7, 18), 0.36),
    "other_nonrelative": (0.96, (0, 115), (12, 31, 62), 0.47),
}
# Percents of households: by size; by kind of couple; by own children's ages; of up to two generations and of
# more; those that are not, and are, nonfamilies of several people; and by the householder's age.
HOUSEHOLD_SHARES = (
    (27.6, 32.9, 15.5, 12.9, 6.4, 2.7, 2.0),
    (47.0, 45.6, 0.53, 6.5, 0.4),
    (73.2, 5.6, 16.0, 5.2),
    (95.3, 4.7),
    (93.0, 7.0),
    (4.0, 14.5, 16.7, 17.0, 9.9, 9.9, 15.9, 8.6, 3.5),
)
# Percents of householders by seven races, not Hispanic and Hispanic.
HOUSEHOLDERS = ((65.3, 12.0, 0.6, 5.0, 0.13, 0.4, 2.9), (3.0, 0.3, 0.3, 0.06, 0.02, 5.6, 4.4))

# Assumed. A spread is the standard deviation of a size's logarithm.
BLOCK_NUMBER_SPREAD = 0.4
BLOCK_SIZE_SPREAD = 1.0
TRACT_SPREAD = 0.45
COUNTY_SPREAD = 1.0
HOUSED_BUT_EMPTY = 0.05  # The chance that a block with no people has housing.
TRACTS_IN_TWO_PLACES = 0.5
TRACTS_PER_PRIM = 8
TRIBAL_SHARE = 0.02  # Of the one piece of a state that is drawn as partly tribal.
STRANGERS = 0.1  # The share of a drawn sibling made at national rates, so that its parent has rare groups.
SMALL_PLACE = 10_000
OTHERS_CROSSING = 0.25  # As `CROSSING`, for areas whose error the Bureau did not measure.
LEAST_SIBLINGS = 2  # How many times its own people the rest of an area's county may have, at the least.
TELLING = 5 * PEOPLE_PER_TRACT  # A part of a county with fewer people does not show that the county is small.
LIKELY = 0.5  # Group quarters are filled first from cells at least this common in them as in the nation.
STATES_DIFFER = 1.5  # No state's share of children, or of a sex, is this far from the nation's.
# By type of group quarters: the ages that the Bureau allows, the usual ones, and the share who are male.
RESIDENTS = (
    ((15, 115), (20, 59), 0.9),
    ((0, 25), (13, 18), 0.7),
    ((20, 115), (70, 104), 0.37),
    ((0, 115), (20, 69), 0.6),
    ((16, 65), (18, 22), 0.46),
    ((17, 65), (18, 27), 0.85),
    ((0, 115), (20, 69), 0.6),
)
UNUSUAL_AGE = 0.02
GROWN_UP = 21  # The age by which half of those who will head a household, or share one, have begun to.
# How households' traits go together, as factors on the odds. A list runs over the householder's nine ages.
CHILDREN_BY_AGE = (  # None, under 6, of 6 to 17, and both.
    (1, 1, 1, 1, 1, 1, 1, 1, 1),
    (0.8, 1, 0.7, 0.06, 0.01, 0.004, 0.002, 0.001, 0.001),
    (0.03, 0.3, 1.6, 0.8, 0.15, 0.05, 0.015, 0.005, 0.003),
    (0.15, 1, 1.6, 0.15, 0.015, 0.005, 0.002, 0.001, 0.001),
)
TENURE_BY_AGE = (  # With a mortgage, owned outright, and rented.
    (0.1, 0.35, 0.52, 0.54, 0.5, 0.45, 0.37, 0.25, 0.14),
    (0.04, 0.06, 0.09, 0.15, 0.23, 0.31, 0.41, 0.53, 0.55),
    (0.86, 0.59, 0.39, 0.31, 0.27, 0.24, 0.22, 0.22, 0.31),
)
MARRIED_BY_AGE = (0.15, 0.5, 0.8, 1, 1, 1, 1, 0.7, 0.3)
UNMARRIED_BY_AGE = (5, 3, 1.3, 1, 0.8, 0.6, 0.45, 0.3, 0.15)  # Of cohabiting, and of living with housemates.
MARRIED_RENT = 0.3
WIFE_HEADS = 0.55
MOTHER_HEADS = 2.5
OLDER_MEMBER = (
    0.04  # Of someone in an older class than the householder's. It is five times that with three generations.
)
MINOR_HEADS = 0.002
OTHERS_CHILDREN = 0.08  # Of children who are not the householder's, and of several housemates.
FURTHER_ADULT = 0.4
HOUSEHOLDERS_RENT = ((1, 3.3, 2, 1.7, 3, 2.3, 2.1), (2.3, 4, 3, 2.5, 4, 3.5, 2.2))

# Assumed after seeing Guernsey County's and Illinois's errors.
# The factors on Black and on Hispanic people, in a tract where one or the other are the larger minority.
LEANS = {"black": (8, 0.5), "hispanic": (0.3, 2)}
# A rare combination's share goes by the product of its races' weights, not Hispanic and Hispanic.
RACE_WEIGHTS = {
    "white": (10, 5),
    "black": (2, 1),
    "aian": (2, 2),
    "asian": (1.5, 0.3),
    "nhpi": (0.7, 0.1),
    "other": (1, 10),
}

# Derived.
MOST_SIBLINGS = 8  # Drawn for each uploaded. Noise among n siblings keeps sqrt(1 - 1/n): 9 give 94% of it.
TWO_PARTS = math.sqrt(2)  # The error of a geography that the spine cuts in two, each part with its own noise.

# Fitted to who lives in US counties and in Rhode Island's and Illinois's tracts, and to no error.
DIVERSITY_SLOPE = 0.4
DIVERSITY_REFERENCE = 3.3  # A county of this many times its state's mean size is as diverse as the state.
DIVERSITY_SPREAD = 1.2
LEANS_BLACK = 0.35  # The share of tracts with more Black than Hispanic people.

# Fitted to the Bureau's measured errors of places, subdivisions, school districts and tribal areas.
CROSSING = {  # How much of a boundary cuts tracts. All of it would cut 4 sqrt(n) around a square of n.
    "place": 0.15,
    "county_subdivision": 0.1,
    "unified_school_district": 0.3,
    "elementary_school_district": 0.8,
    "secondary_school_district": 0.25,
}
MINGLING = 0.08  # How far a block's code strays from those of its area, as a share of a tract.
RURAL = 0.45  # A town under `SMALL_PLACE` people has more blocks, by this power of how much smaller it is.
MOST_RURAL = 3.5
# How many of a small town's blocks fall outside its optimised block groups, and the size under which fewer
# do. They stand for the towns that the spine does not follow, which a table cannot tell from the others.
STRAYS = {"place": (1.6, 1_500), "county_subdivision": (0.15, 100)}
ONE_TRACT = 300  # A smaller part of a tribal area is a single tract, which passes its share of the budget up.
PEOPLE_PER_TRIBAL_PART = 15_000

# For the quick run of sex by age. Fitted to the detailed run on Illinois's tracts, and to no measured error.
CELLS_IN_ONE = 2.5  # How many of the Bureau's cells' noise one of ours has, at the least.
# For n people of one sex and age, as a n^b: the variance of rounding, and the factor on that noise.
ROUNDING, ROUNDING_POWER = 0.4, 0.43
SPLITTING, SPLITTING_POWER = 0.42, 0.44
FLATTENING = 3.6  # Over the root of a band's people: how far its years move towards being even.
