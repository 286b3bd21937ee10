import numpy as np
import pytest
from scipy import stats

import dpvar
from checks.releases import make_release, replicates_of
from dpvar.mechanisms import build_mechanism, leafwise
from dpvar.mechanisms.interface import Certainty
from dpvar.mechanisms.simulate import simulate
from tests.speed import first_quick
from tests.statistics import assert_variance, critical

WIKIMEDIA = {"type": "independent", "noise": "discrete_gaussian", "rho": 0.015, "threshold": 90}
WIKIMEDIA["sensitivity"] = {"l2": 10**0.5}
LAPLACE = {"type": "independent", "noise": "laplace", "scale": 2}


@pytest.mark.parametrize("noise", first_quick(["laplace", "geometric", "gaussian", "discrete_gaussian"]))
@pytest.mark.parametrize("domain", ["all", "listed"])
def test_the_bootstrap_agrees_with_the_closed_form(noise, domain):
    release = make_release(
        LAPLACE | {"noise": noise, "scale": 0.7, "domain": domain}, [[4, 0], [1, 7], [3, 0]]
    )
    exact = build_mechanism(release).variance(0, np.array([0]), release.schema.margin(["a"]).matrix())[0]
    assert exact[0] / exact[1] == pytest.approx(1 if domain == "all" else 3)
    assert_variance(replicates_of(release, 200_000)[0][:, 0], exact, detects=0.05)


def test_an_unlisted_cell_is_a_structural_zero():
    release = make_release(LAPLACE | {"domain": "listed"}, [[4, 0]])
    kinds = build_mechanism(release).certainty(1, np.array([0]), release.schema.margin(["a"]).matrix())
    assert kinds.tolist() == [[Certainty.NOISY, Certainty.STRUCTURAL_ZERO]]


def test_a_page_just_above_wikimedias_threshold_has_a_standard_error_of_18_3():
    release = make_release(WIKIMEDIA, [[91, 5000]])
    assert build_mechanism(release).measurements()[0].variance ** 0.5 == pytest.approx(18.3, abs=0.05)
    assert_variance(replicates_of(release, 100_000)[1][:, 0], 10 / 0.03, detects=0.05)


def test_a_simulation_withholds_what_falls_under_the_threshold():
    published = simulate(make_release(WIKIMEDIA, np.full((1, 20_000), 80)), seed=3).counts[-1].values
    chance = stats.norm.sf(89.5, 80, (10 / 0.03) ** 0.5)
    assert published.min() == 90
    assert abs(len(published) - 20_000 * chance) < critical() * (20_000 * chance * (1 - chance)) ** 0.5


def test_a_simulated_release_and_its_bootstrap_share_no_noise_under_one_seed():
    truth = make_release(LAPLACE, np.full((1, 5000), 10))
    release = simulate(truth, seed=1)
    published = release.counts[-1].dense(5000)[0]
    for source, start in ((release, published), (truth, 10)):
        noise = replicates_of(source, 1, seed=1)[1][0, 0] - start
        assert abs(np.corrcoef(published, noise)[0, 1]) * 5000**0.5 < critical(2)


def test_sums_have_the_same_bits_whatever_the_block_size(monkeypatch):
    release = make_release(LAPLACE, np.arange(60).reshape(20, 3), [f"{i // 7}/{i:02}" for i in range(20)])
    together = replicates_of(release, 3)
    monkeypatch.setattr(leafwise, "BLOCK_ENTRIES", 7)
    alone = replicates_of(release, range(2, 3))
    assert all(np.array_equal(alone[depth][0], together[depth][2]) for depth in together)
    assert together[0][:, 0] == pytest.approx(together[2].sum(axis=1))


def test_a_preview_under_a_listed_domain_has_the_noise_of_a_listed_cell():
    release = {"levels": [], "attributes": [{"name": "a", "categories": ["x"]}]}
    job = {"release": release | {"mechanism": LAPLACE | {"domain": "listed"}}, "method": "closed_form"}
    result = dpvar.estimate(job)
    assert [row["variance"] for row in result.rows()] == [8, 8]
    assert any("every cell to be listed" in warning for warning in result.warnings)
