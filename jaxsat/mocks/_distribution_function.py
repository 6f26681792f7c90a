"""Satellite velocities from a distribution function f = L^(−2β) g(E), for tracers with constant β in an NFW potential.

The density is n(r) ∝ r^(−2β) ∫ g(E) (Ψ − E)^(1/2 − β) dE (Cuddeford 1991). This solves for g ≥ 0, and makes no use
of the Jeans equations. Radii are in units of r_s, and energies in 4πG ρ_s r_s², so one g serves every halo.
"""

import jax
import numpy as np
from scipy.optimize import nnls

from jaxsat.errors import InputError
from jaxsat.galaxies import TracerProfile
from jaxsat.mocks._universe import find_nearest_index
from jaxsat.parameters import get_parameters

_LN_RADII = np.arange(np.log(1e-3), np.log(1e8), 0.02)
_BUMP_WIDTH = 0.3
# Tracers that are too cored for their anisotropy have no g near the centre. Secondaries lie outside this radius.
_EXACT_BEYOND = 0.15
_LARGEST_RADIUS = 1e4
_TOLERANCE = 0.01


class DistributionFunction:
    def __init__(self, beta: float, profile: TracerProfile) -> None:
        if beta >= 1:
            raise InputError("a distribution function needs beta < 1: lower it")
        y, self._beta, self._power = np.exp(_LN_RADII), beta, 1.5 - beta
        # g is constant in each bin of binding energy, between the potentials of two neighbouring radii.
        self._potential = np.log1p(y) / y
        self._kinetic = np.maximum(self._potential[:, None] - self._potential, 0) ** self._power
        kernel = np.diff(self._kinetic)
        with jax.enable_x64(True):
            target = y ** (2 * beta) * np.exp(np.asarray(profile.compute_ln_density(y)))

        # Smooth bumps, times roughly the right run of g, keep the inversion well posed.
        centres = np.arange(_LN_RADII[0], _LN_RADII[-1], _BUMP_WIDTH)
        bumps = np.exp(-(((_LN_RADII[1:, None] - centres) / _BUMP_WIDTH) ** 2) / 2)
        bumps *= (target / (self._potential * y / (1 + y)) ** self._power)[1:, None]
        fitted, exact = y < _LARGEST_RADIUS, (y > _EXACT_BEYOND) & (y < _LARGEST_RADIUS)
        design, weight = (kernel @ bumps) / target[:, None], np.where(exact, 1, 0.01)
        amplitudes = nnls((design * weight[:, None])[fitted], weight[fitted], maxiter=100 * len(centres))[0]
        if np.abs(design[exact] @ amplitudes - 1).max() > _TOLERANCE:
            shape = ", ".join(f"{name} = {value:g}" for name, value in get_parameters(profile).items())
            raise InputError(
                f"no distribution function has beta = {beta:g} with {shape}: lower beta, steepen the profile's "
                "centre, or use Effects(distribution_function=False)"
            )
        cumulative = np.cumsum(kernel * (bumps @ amplitudes), 1)[fitted]
        self._cumulative = cumulative / cumulative[:, -1:]

    def draw(self, y: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The radial and tangential velocity of tracers at these radii."""
        (rows, bins), row = self._cumulative.shape, find_nearest_index(_LN_RADII[: len(self._cumulative)], np.log(y))
        # With each row's index added, one search serves all rows.
        stacked = (self._cumulative + np.arange(rows)[:, None]).ravel()
        energy = np.searchsorted(stacked, row + rng.random(len(y)), side="right") - row * bins
        kinetic = rng.uniform(self._kinetic[row, energy], self._kinetic[row, energy + 1]) ** (1 / self._power)
        radial_fraction = rng.beta(0.5, 1 - self._beta, len(y))
        radial = rng.choice([-1, 1], len(y)) * np.sqrt(2 * kinetic * radial_fraction)
        return radial, np.sqrt(2 * kinetic * (1 - radial_fraction))
