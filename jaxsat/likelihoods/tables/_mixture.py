"""A primary's secondaries as a mixture of Poisson processes, marginalised over halo mass.

Each row of `COMPONENTS` has a fraction and a rate of background galaxies in `compute_environments`. A new kind of
galaxy also needs a count in `Tabulator` and, if it has a profile of its own, a row in `POPULATIONS`.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.likelihoods.tables._offsets import ANY_OFFSET, FAST, NO_OFFSET, SLOW, OffsetClass
from jaxsat.model import InterloperModel
from jaxsat.numerics import log_and_reciprocal, matmul


class Component(NamedTuple):
    host: str  # the kind of primary
    population: str  # of the halo's satellites, as that primary sees them
    offsets: OffsetClass


COMPONENTS = (
    Component("central", "satellites", NO_OFFSET),
    Component("central", "satellites", ANY_OFFSET),  # with a clump of background galaxies
    Component("satellite", "slow_companions", SLOW),
    Component("satellite", "fast_companions", FAST),
)


def compute_environments(interlopers: InterloperModel) -> tuple[Array, Array]:
    """For each component, ln of its fraction of its kind of primary, and its background's rate over the mean."""
    fraction, boost = interlopers.compute_clumping()
    sparse = 1 / (1 - fraction + fraction * boost)
    fractions = jnp.array([1 - fraction, fraction, SLOW.fraction, FAST.fraction])
    return jnp.log(fractions + 1e-30), jnp.array([sparse, boost * sparse, 1, 1])


class Sources(NamedTuple):
    """Densities at the secondaries, or their integrals over the cone."""

    poisson: Array
    at_most_one: Array | None = None

    @property
    def total(self) -> Array:
        return self.poisson if self.at_most_one is None else self.poisson + self.at_most_one


class Galaxies(NamedTuple):
    """The mean densities at the secondaries, or their integrals over the cone, of which the components consist."""

    satellites: dict[str, Array]  # by `Component.population`
    central: Array  # seen from a satellite
    neighbours: Array  # splashback and infalling galaxies
    background: Array

    @classmethod
    def of(cls, counts: Mapping[str, Array], profiles: Mapping[str, Array], infall: Array, background: Array) -> Self:
        """Linear in the profiles, so it serves for integrals too."""
        satellites = {name: counts["satellites"] * profile for name, profile in profiles.items()}
        neighbours = satellites.pop("splashback") + infall
        return cls(satellites, counts["central"] * profiles["satellites"], neighbours, background)

    def build_components(self, rates: Array, slow_probability: Array | None = None) -> list[Sources]:
        """In the order of `COMPONENTS`.

        The central's velocity is minus the primary's offset. `slow_probability` is that of each secondary's velocity as
        an offset, and is None for integrals over velocity.
        """
        centrals = {"slow_companions": self.central, "fast_companions": self.central}
        if slow_probability is not None:
            slow = self.central * slow_probability
            centrals = {"slow_companions": slow * (1 / SLOW.fraction)}
            centrals["fast_companions"] = (self.central - slow) * (1 / FAST.fraction)
        return [
            Sources(self.satellites[name] + self.neighbours + rates[index] * self.background, centrals.get(name))
            for index, (_, name, _) in enumerate(COMPONENTS)
        ]


class EmptyCone(NamedTuple):
    """One component's chance of no secondary, exp(exponent) × absent, with shape (primary, mass)."""

    exponent: Array  # ln w − λ
    absent: Array | float  # the chance that the at-most-one galaxy is not in the cone


def compute_ln_marginal_of_none(empty: Sequence[EmptyCone]) -> Array:
    """ln Σ w e^−λ for each primary, over components and masses."""
    return _compute_ln_sum([cone.exponent for cone in empty], [cone.absent for cone in empty])


def compute_ln_marginal_of_one(empty: Sequence[EmptyCone], densities: Sequence[Sources]) -> Array:
    """`compute_ln_marginal` where each primary has one secondary, which needs no logarithm or ratio."""
    factors = [
        here.poisson if here.at_most_one is None else here.poisson * cone.absent + here.at_most_one
        for cone, here in zip(empty, densities, strict=True)
    ]
    return _compute_ln_sum([cone.exponent for cone in empty], factors)


def compute_mixture_terms(
    empty: Sequence[EmptyCone], densities: Sequence[Sources], total: Callable[[Array], Array], ln_signs: np.ndarray
) -> tuple[list[Array], list[Array | float]]:
    """Each component's ln (w e^−λ Π ρ), and its 1 − p + Σ c/ρ. `total` sums over each primary's secondaries.

    `ln_signs` is from `OffsetClass.compute_ln_sign_ratio`, with shape (primary, component).
    """
    exponents, factors = [], []
    for cone, here, ln_sign in zip(empty, densities, ln_signs.T, strict=True):
        ln_density, reciprocal = log_and_reciprocal(here.poisson)
        exponents.append(cone.exponent + total(ln_density) + ln_sign[:, None])
        factors.append(cone.absent if here.at_most_one is None else cone.absent + total(here.at_most_one * reciprocal))
    return exponents, factors


def compute_ln_marginal(exponents: Sequence[Array], factors: Sequence[Array | float]) -> Array:
    """ln of the sum of those terms over components and masses, for each primary."""
    peak = jax.lax.stop_gradient(functools.reduce(jnp.maximum, exponents)).max(-1, keepdims=True)
    return _compute_ln_sum([exponent - peak for exponent in exponents], factors) + peak[..., 0]


def compute_ln_total(ln_weights: Sequence[Array]) -> Array:
    """ln of the sum of the weights over components and masses."""
    return compute_ln_marginal(ln_weights, [1.0] * len(ln_weights))


def _compute_ln_sum(exponents: Sequence[Array], factors: Sequence[Array | float]) -> Array:
    terms = (jnp.exp(exponent) * factor for exponent, factor in zip(exponents, factors, strict=True))
    total = functools.reduce(jnp.add, terms)
    # On a CPU this product is several times faster than `sum`.
    return jnp.log(matmul(total, jnp.ones((total.shape[-1], 2), total.dtype))[..., 0] + 1e-30)
