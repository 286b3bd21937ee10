"""From a privacy budget to the scale and variance of noise."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dpvar.arrays import Floats, Ints, Keys
from dpvar.errors import InputError
from dpvar.kernels import problem
from dpvar.spec.noise import PURE_NOISES, NoiseFields, NoiseName

NOISE_CODES: dict[NoiseName, int] = {
    "laplace": problem.LAPLACE,
    "geometric": problem.GEOMETRIC,
    "gaussian": problem.GAUSSIAN,
    "discrete_gaussian": problem.DISCRETE_GAUSSIAN,
}
DISCRETE_NOISES = ("geometric", "discrete_gaussian")
DEFAULT_DELTA = 1e-10
SCALE_RANGE = (1e-9, 1e9)
_SIGMAS = 8.5
"""How far an alias table reaches. The mass beyond, 2e-17, is below what a float64 uniform can resolve."""
_WIDEST_TABLED = 900


@dataclass(frozen=True)
class Noise:
    """`scale` is b for Laplace and geometric noise, and sigma for the Gaussians."""

    name: NoiseName
    scale: float

    def __post_init__(self) -> None:
        if not SCALE_RANGE[0] <= self.scale <= SCALE_RANGE[1]:
            message = f"this gives noise of scale {self.scale:.3g}, outside 1e-9 to 1e9. Check the budget."
            raise InputError.at("mechanism", message)

    @property
    def variance(self) -> float:
        if self.name == "laplace":
            return 2 * self.scale**2
        if self.name == "geometric":
            return 2 * math.exp(-1 / self.scale) / math.expm1(-1 / self.scale) ** 2
        if self.name == "gaussian" or self.scale > 2:  # Beyond 2 the two Gaussians differ by under 1e-30.
            return self.scale**2
        squares = np.arange(1.0, 40.0) ** 2
        mass = np.exp(-squares / (2 * self.scale**2))
        return 2 * math.fsum(squares * mass) / (1 + 2 * math.fsum(mass))

    @property
    def aliases(self) -> Keys:
        """For `draws.look_up`, or empty where the noise is drawn directly."""
        is_tabled = self.name == "discrete_gaussian" and self.scale <= _WIDEST_TABLED
        return _gaussian_aliases(self.scale) if is_tabled else np.zeros(0, np.uint64)

    def table(self, key: int, replicates: range, nodes: Keys, rows: Ints) -> Floats:
        """Draws of shape (replicates, entries); entry e is row `rows[e]` of the node keyed `nodes[e]`."""
        from dpvar.kernels.draws import noise_table

        code, scale, rows = NOISE_CODES[self.name], float(self.scale), rows.astype(np.int64)
        run = np.uint64(key), replicates.start, len(replicates)
        return noise_table(code, scale, self.aliases, *run, nodes, rows)


@lru_cache(512)
def _gaussian_aliases(sigma: float) -> Keys:
    """Vose's construction: each slot that has too little mass is filled up from one that has too much."""
    size = 2 << math.ceil(_SIGMAS * sigma).bit_length()
    weights = np.exp(-0.5 * np.square((np.arange(size) - size // 2) / sigma))
    mass, entries = (weights * (size / math.fsum(weights))).tolist(), list(range(size))
    light, heavy = ([slot for slot in entries if (mass[slot] < 1) == side] for side in (True, False))
    while light and heavy:
        slot, donor = light.pop(), heavy[-1]
        entries[slot] = int(mass[slot] * 2 ** (64 - problem.ALIAS_BITS)) << problem.ALIAS_BITS | donor
        mass[donor] -= 1 - mass[slot]
        if mass[donor] < 1:
            light.append(heavy.pop())
    return np.array(entries, np.uint64)


def margin_sensitivity(spec: NoiseFields) -> float:
    """The sensitivity of any margin, in the norm that suits the noise."""
    pure = spec.noise in PURE_NOISES
    if spec.sensitivity is not None:
        given = spec.sensitivity.l1 if pure else spec.sensitivity.l2
        assert given is not None
        return given
    if spec.neighbors == "bounded":
        return 2.0 if pure else math.sqrt(2)
    return 1.0


def calibrate(spec: NoiseFields, share: float = 1.0, sensitivity: float | None = None) -> Noise:
    """The noise of a measurement that gets `share` of the budget: b = D / e, or sigma^2 = S / 2r."""
    if spec.scale is not None:
        return Noise(spec.noise, spec.scale)
    assert spec.budget is not None
    budget = max(spec.budget * share, 1e-300)
    spread = margin_sensitivity(spec) if sensitivity is None else sensitivity
    return Noise(spec.noise, spread / (budget if spec.noise in PURE_NOISES else math.sqrt(2 * budget)))


def epsilon_at(rho: float, delta: float) -> float:
    """The epsilon that rho-zCDP implies at `delta`: the least bound over Renyi orders a > 1."""
    from scipy.optimize import minimize_scalar  # Slow to import, and workers never need it.

    def bound(log_excess: float) -> float:
        excess = math.exp(log_excess)
        order = 1 + excess
        return order * rho + math.log(excess / order) - (math.log(delta) + math.log1p(excess)) / excess

    best = minimize_scalar(bound, bounds=(-40, 60), method="bounded", options={"xatol": 1e-10})
    return max(0.0, float(best.fun))
