import math

import numpy as np
import pytest
from scipy import optimize, stats

from dpvar.mechanisms.noise import Noise, calibrate, epsilon_at
from dpvar.release.content import text_keys
from dpvar.spec.noise import NoiseFields
from tests.statistics import FALSE_ALARM, critical

NOISES = ["laplace", "geometric", "gaussian", "discrete_gaussian"]


def distribution(name, scale):
    if name == "discrete_gaussian":
        support = np.arange(-int(12 * scale) - 5, int(12 * scale) + 6)
        mass = np.exp(-(support**2) / (2 * scale**2))
        return stats.rv_discrete(values=(support, mass / mass.sum()))
    return {
        "laplace": stats.laplace(0, scale),
        "gaussian": stats.norm(0, scale),
        "geometric": stats.dlaplace(1 / scale),
    }[name]


def sample(name, scale, nodes=100, rows=100, replicates=50):
    keys = np.repeat(text_keys(map(str, range(nodes))), rows)
    return Noise(name, scale).table(7, range(replicates), keys, np.tile(np.arange(rows), nodes))


def fit(draws, law):
    """The p-value of a chi-squared test over about 40 bins, with finer ones in the tails."""
    edges = np.unique(law.ppf([1e-4, 1e-3, *np.linspace(0, 1, 41)[1:-1], 0.999, 0.9999]))
    expected = np.diff([0, *law.cdf(edges), 1]) * draws.size
    seen = np.bincount(np.searchsorted(edges, draws.ravel()), minlength=len(expected))
    rare = expected < 10
    seen[np.argmax(expected)] += seen[rare].sum()
    expected[np.argmax(expected)] += expected[rare].sum()
    return stats.chisquare(seen[~rare], expected[~rare]).pvalue


@pytest.mark.parametrize("scale", [0.4, 1.0, 3.3, 89.0])
@pytest.mark.parametrize("name", NOISES)
def test_a_sampler_fits_its_distribution_and_not_one_three_percent_off(name, scale):
    draws = sample(name, scale)
    assert fit(draws, distribution(name, scale)) > FALSE_ALARM
    assert fit(draws, distribution(name, scale * 1.03)) < FALSE_ALARM
    assert fit(draws, distribution(name, scale * 0.97)) < FALSE_ALARM


def test_the_discrete_gaussian_is_not_a_rounded_normal():
    rounded = np.rint(sample("gaussian", 0.8))
    assert fit(rounded, distribution("discrete_gaussian", 0.8)) < FALSE_ALARM


@pytest.mark.parametrize("scale", [0.2, 0.7, 1.99, 2.01, 50])
@pytest.mark.parametrize("name", NOISES)
def test_the_stated_variance_is_the_distributions(name, scale):
    assert Noise(name, scale).variance == pytest.approx(distribution(name, scale).var(), rel=1e-9)


@pytest.mark.parametrize("name", NOISES)
def test_draws_at_neighbouring_addresses_are_uncorrelated(name):
    draws = sample(name, 3.0).reshape(50, 100, 100)
    for values in (draws, np.abs(draws)):
        for axis in range(3):
            correlation = np.corrcoef(values.ravel(), np.roll(values, 1, axis).ravel())[0, 1]
            assert abs(correlation) * math.sqrt(draws.size) < critical(6)


@pytest.mark.parametrize(
    ("fields", "scale"),
    [
        ({"noise": "laplace", "epsilon": 2, "neighbors": "unbounded"}, 2),
        ({"noise": "geometric", "epsilon": 2, "neighbors": "bounded"}, 4),
        ({"noise": "laplace", "epsilon": 2, "sensitivity": {"l1": 10, "l2": 1}}, 20),
        ({"noise": "gaussian", "rho": 2, "neighbors": "unbounded"}, 1),
        ({"noise": "discrete_gaussian", "rho": 2, "neighbors": "bounded"}, math.sqrt(2)),
        ({"noise": "gaussian", "rho": 2, "sensitivity": {"l2": 3}}, 3),
        ({"noise": "gaussian", "scale": 5}, 5),
    ],
)
def test_a_quarter_of_the_budget_gives_the_textbook_scale(fields, scale):
    assert calibrate(NoiseFields(**fields), 0.25).scale == pytest.approx(scale)


@pytest.mark.parametrize("rho", [1e-4, 0.015, 2.5, 100])
def test_epsilon_lies_between_the_gaussians_own_and_the_simple_zcdp_bound(rho):
    delta, mu = 1e-7, math.sqrt(2 * rho)

    def excess(epsilon):
        tail = math.exp(epsilon + stats.norm.logcdf(-epsilon / mu - mu / 2))
        return stats.norm.cdf(-epsilon / mu + mu / 2) - tail - delta

    assert (
        optimize.brentq(excess, 0, 500) < epsilon_at(rho, delta) < rho + 2 * math.sqrt(-rho * math.log(delta))
    )
