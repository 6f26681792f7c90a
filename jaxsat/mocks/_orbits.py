"""Where satellites are in their haloes, and how they move."""

import jax
import numpy as np

from jaxsat.constants import GRAVITATIONAL_CONSTANT
from jaxsat.dynamics import compute_scaled_los_moments, generalized_gaussian
from jaxsat.mocks._distribution_function import DistributionFunction
from jaxsat.mocks._universe import LOG_M, REDSHIFTS, Universe, find_nearest_index

_LN_Y = np.linspace(-9, 7, 2000)
_LN_X, _LN_C = np.linspace(np.log(1e-3), -1e-3, 400), np.linspace(np.log(1.5), np.log(40), 60)


def draw_directions(count: int, rng: np.random.Generator) -> np.ndarray:
    return normalise_vectors(rng.normal(size=(count, 3)))


def normalise_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def draw_orbits(
    log_m: np.ndarray,
    position: np.ndarray,
    universe: Universe,
    distribution: DistributionFunction | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For one satellite in each of these haloes: its comoving offset, and its velocity in km/s.

    Without a distribution function, velocities are along the line of sight, from the likelihood's own approximation.
    """
    z, cell = universe.compute_redshift(position), find_nearest_index(LOG_M, log_m)
    r_vir, c = universe.compute_virial_radius(log_m, z), universe.concentration[find_nearest_index(REDSHIFTS, z), cell]
    with jax.enable_x64(True):
        inside = np.asarray(jax.numpy_rank_promotion("allow")(universe.model.profile.compute_count)(np.exp(_LN_Y)))
    x = np.exp(np.interp(rng.uniform(0, np.interp(np.log(c), _LN_Y, inside)), inside, _LN_Y)) / c
    outward = draw_directions(len(x), rng)

    if distribution is None:
        line_of_sight = normalise_vectors(position)
        projected = x * np.linalg.norm(np.cross(outward, line_of_sight), axis=1)
        velocity = line_of_sight * _draw_los_velocities(projected, c, universe, rng)[:, None]
    else:
        radial, tangential = distribution.draw(x * c, rng)
        tangent = normalise_vectors(np.cross(outward, draw_directions(len(x), rng)))
        velocity = outward * radial[:, None] + tangent * tangential[:, None]
        velocity *= np.sqrt(c / (np.log1p(c) - c / (1 + c)))[:, None]
    speed = np.sqrt(GRAVITATIONAL_CONSTANT * 10**log_m / r_vir) * universe.baryon_correction[cell]
    speed *= universe.velocity_bias[cell]
    return outward * (x * r_vir * (1 + z))[:, None], velocity * speed[:, None]


def _draw_los_velocities(x: np.ndarray, c: np.ndarray, universe: Universe, rng: np.random.Generator) -> np.ndarray:
    """In units of the virial velocity, at projected radii x r_vir."""
    with jax.enable_x64(True):
        orbits = universe.model.profile, universe.model.anisotropy
        _, sigma, kurtosis = compute_scaled_los_moments(np.exp(_LN_X)[:, None], np.exp(_LN_C), *orbits)
        shapes = np.array(generalized_gaussian(sigma, np.maximum(kurtosis, 1.85)))
    _, ln_scale, power = shapes[:, find_nearest_index(_LN_X, np.log(x)), find_nearest_index(_LN_C, np.log(c))]
    return rng.choice([-1, 1], len(x)) * np.exp(ln_scale) * rng.gamma(1 / power) ** (1 / power)
