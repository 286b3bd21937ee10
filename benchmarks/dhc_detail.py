"""Whether non-negativity over the DHC's sparse detail explains counties' large errors at some ages.

    python -m benchmarks.dhc_detail

The least squares of the DHC's first pass splits Arizona among its 15 counties, on a table with every race
and origin and 25 relationships and kinds of group quarters. The counties' sizes are real, and the rest is
drawn at rough national rates. The state and the redistricting margins are exact, and nothing is rounded. The
problem is solved through its dual, with none of dpvar's own solvers.
"""

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from dpvar.mechanisms.census import rates
from tests.dhc_checks import bureau_ages, county_ages
from tests.downloads import pooled, real

STARTS = np.array([*range(19), 20, *range(25, 61, 5), 62, 65, 67, *range(70, 106, 5)])[:-1]
# For each relationship: its share of households' people, and the mean and spread of their ages.
RELATIONS = (
    *((11, 60, 18), (28, 50, 15), (18, 52, 15), (2.5, 36, 12), (0.2, 50, 13), (0.2, 38, 13), (26, 12, 11)),
    *((0.5, 13, 9), (1.3, 16, 9), (1.3, 40, 20), (1.4, 68, 12), (2.4, 9, 9), (0.4, 72, 10), (0.4, 34, 11)),
    *((1.7, 28, 22), (1.9, 28, 12), (0.1, 9, 6), (1.4, 32, 20)),
)
RHO = 0.031


def shares():
    """Of shape (relationship or type of quarters, origin and race, sex, age)."""
    by_age = rates.sex_and_age(STARTS)
    related = np.array(
        [share / sd * np.exp(-(((STARTS - mean) / sd) ** 2) / 2) for share, mean, sd in RELATIONS]
    )
    households = by_age[0] * (related / related.sum(axis=0))[:, None]
    return np.einsum("rsa,o->rosa", np.concatenate([households, by_age[1:]]), rates.origin_and_race().ravel())


def margins(relation, origin, sex, age):
    """Each cell's row in each of the first pass's small queries, with its rho; and in the held margin."""

    def band(values, *starts):
        return np.searchsorted(starts, values, side="right")

    def rows(*codes):
        return np.unique(np.stack(codes), axis=1, return_inverse=True)[1].ravel()

    years, hhgq, rel4 = STARTS[age], band(relation, *range(18, 25)), band(relation, 2, 18, 22)
    age3, age38 = band(years, 18, 65), band(years, *np.setdiff1d(STARTS, [16, 17]))
    measured = [(age3, rel4), (age3, sex), (age38, sex), (origin // 63, sex), (sex, rel4)]
    quarters = rows(hhgq, band(years, 3, 15, 16, 17, 18, 20, 25, 30, 35))
    return [
        *((rows(*by), RHO) for by in measured),
        (quarters, 4 * RHO),
        (rows(hhgq, years >= 18, origin), np.inf),
    ]


def least_squares(truth, queries, rng):
    """`truth` has shape (cells, counties). For multipliers m, the answer is max(0, noisy - variance A'm)."""
    cells, counties = truth.shape
    matrix = sparse.vstack(
        [sparse.csr_array((np.ones(cells), (rows, np.arange(cells)))) for rows, _ in queries]
    )
    variances = np.concatenate([np.full(rows.max() + 1, 1 / rho) for rows, rho in queries])[:, None]
    answers = matrix @ truth + rng.normal(0, np.sqrt(variances), (len(variances), counties))
    detail = 1 / (2 * RHO)  # The pass has two detailed queries.
    noisy = truth + rng.normal(0, np.sqrt(detail), truth.shape)
    scale, state = (
        1 / np.sqrt(detail * matrix.sum(axis=1)[:, None] + variances),
        truth.sum(axis=1, keepdims=True),
    )

    def fitted(multipliers):
        """With each cell projected onto the counts that add up to the state's."""
        free = noisy - detail * (matrix.T @ multipliers)
        levels = (np.cumsum(-np.sort(-free), axis=1) - state) / np.arange(1, counties + 1)
        return np.maximum(free - levels.max(axis=1, keepdims=True), 0)

    def dual(scaled):
        multipliers = scaled.reshape(-1, counties) * scale
        x = fitted(multipliers)
        gaps = matrix @ x - answers
        value = ((x - noisy) ** 2).sum() / detail / 2 + (
            multipliers * (gaps - variances * multipliers / 2)
        ).sum()
        return -value, -((gaps - variances * multipliers) * scale).ravel()

    options = {"maxiter": 3000, "ftol": 1e-14, "gtol": 1e-4}
    found = optimize.minimize(dual, np.zeros(answers.size), jac=True, method="L-BFGS-B", options=options)
    assert np.abs(found.jac).max() < 0.01, found.message
    return fitted(found.x.reshape(-1, counties) * scale)


def main(replicates=3):
    counts, table, rng = real("us_county_2010")[0], shares(), np.random.default_rng(0)
    sizes = counts[counts["state"] == "04"].groupby("county")["count"].sum()
    truth = rng.multinomial(sizes, table.ravel() / table.sum()).T
    filled = np.flatnonzero(truth.sum(axis=1))
    codes = np.unravel_index(filled, table.shape)
    queries, male, years = margins(*codes), codes[2] == 0, STARTS[codes[3]]
    errors = np.hstack(
        [least_squares(truth[filled], queries, rng) - truth[filled] for _ in range(replicates)]
    )
    bands = {f"male {age}-{age + 4}": male & (years // 5 * 5 == age) for age in (20, 25, 40, 65, 75)}
    found = {
        "detailed": {
            name: pooled(errors[band].sum(axis=0))
            for name, band in (bands | {"65_plus": years >= 65}).items()
        },
        "the preset, with the redistricting error": county_ages(20, ["04"])["ours"],
        "the Bureau, all counties": bureau_ages("county"),
    }
    print(f"{table.size:,} cells, of which {len(filled):,} hold anyone")
    print(pd.DataFrame(found).dropna().round(1).to_string())


if __name__ == "__main__":
    main()
