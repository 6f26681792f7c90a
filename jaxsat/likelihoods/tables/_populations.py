"""The halo's own galaxies, seen from the primary: surface density and velocity moments against x = R / r_vir.

Each population ends at a sharp edge. Its surface density is a fixed factor that carries the edge, times a smooth
part. Only the smooth part is tabulated, over (ln x, ln c), and that one small table serves every halo.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from scipy.interpolate import CubicSpline

from jaxsat.dynamics import Anisotropy, compute_scaled_los_moments
from jaxsat.likelihoods.tables._offsets import FAST, SLOW
from jaxsat.model import Model
from jaxsat.numerics import Real, chebyshev_nodes, chebyshev_weights, check_range, constant, gauss_legendre

_SMALLEST_X = 1e-3
_X_NODES = 28
_C_RANGE = (2.5, 40.0)
_C_NODES = 6
_SHELL_MATCH = 0.5
_COMPANION_OFFSETS = {"slow_companions": SLOW, "fast_companions": FAST}


class Population(NamedTuple):
    reach: float  # the outer edge, in virial radii
    edge: Callable[[np.ndarray], np.ndarray]  # of x
    uniform: bool = False  # whether the edge is all that varies with x

    @property
    def nodes(self) -> np.ndarray:
        return _compute_nodes(self.reach, _X_NODES)

    def weights(self, x: np.ndarray) -> np.ndarray:
        return chebyshev_weights(np.log(x), _X_NODES, np.log(_SMALLEST_X), np.log(self.reach))


def _compute_nodes(reach: float, count: int) -> np.ndarray:
    return np.exp(chebyshev_nodes(count, np.log(_SMALLEST_X), np.log(reach)))


def _compute_chord(x: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(1 - x**2, 0))


def _compute_shell_edge(x: np.ndarray) -> np.ndarray:
    """The projection of r⁻³ between one and two virial radii."""
    return (_compute_chord(x / 2) - _compute_chord(x)) / x**2


def _compute_companion_edge(x: np.ndarray) -> np.ndarray:
    """A typical halo convolved with itself. Besides its edge, it has a kink where one's centre meets the other's."""
    return _compute_chord(x / 2) ** 5 * np.exp(_build_typical_companions()(np.log(np.clip(x, _SMALLEST_X, 2))))


@functools.cache
def _build_typical_companions() -> CubicSpline:
    inner, x = _compute_nodes(1.0, _X_NODES), _compute_nodes(2.0, 2 * _X_NODES)
    typical = _compute_chord(inner) * (inner + 0.12) ** -1.75
    return CubicSpline(np.log(x), np.log(_build_convolution(len(x)) @ typical @ typical / _compute_chord(x / 2) ** 5))


POPULATIONS = {
    # Satellites, around a central.
    "satellites": Population(1.0, _compute_chord),
    # An r⁻³ shell from one to two virial radii, matched to the continued satellite profile at x = _SHELL_MATCH.
    "splashback": Population(2.0, _compute_shell_edge, uniform=True),
    # Satellites, around a primary that is itself a satellite.
    **dict.fromkeys(_COMPANION_OFFSETS, Population(2.0, _compute_companion_edge)),
}


def compute_concentration_weights(concentration: Array) -> Array:
    checked = check_range(concentration, *_C_RANGE, "the halo concentration")
    return chebyshev_weights(jnp.log(checked), _C_NODES, *np.log(_C_RANGE))


def tabulate_profiles(model: Model) -> Array:
    """ln of (smooth part of Σ r_vir², σ_los / V_vir, kurtosis) with shape (population, 3, x, c)."""
    x = np.r_[POPULATIONS["satellites"].nodes, _SHELL_MATCH][:, None]
    r_min = np.r_[np.zeros(_X_NODES), 1][:, None]
    concentration = np.exp(chebyshev_nodes(_C_NODES, *np.log(_C_RANGE)))
    anisotropy = Partial(_apply_misfit, model.anisotropy, model.misfit.beta_misfit)
    moments = compute_scaled_los_moments(x, concentration, model.profile, anisotropy, r_min + 1, r_min)
    satellites, shell = jnp.split(jnp.stack(moments), [_X_NODES], 1)
    shell = model.splashback.modify_moments(*shell)

    def extract_smooth_part(name: str, table: Array, x: np.ndarray) -> Array:
        edge = POPULATIONS[name].edge(x)
        return jnp.log(table / np.stack([edge, np.ones_like(edge), np.ones_like(edge)])[..., None])

    tables = {
        "satellites": extract_smooth_part("satellites", satellites, x[:-1, 0]),
        "splashback": jnp.broadcast_to(extract_smooth_part("splashback", shell, x[-1]), satellites.shape),
    }
    companions = extract_smooth_part(
        "slow_companions", _convolve_with_itself(satellites), POPULATIONS["slow_companions"].nodes
    )
    tables |= dict(zip(_COMPANION_OFFSETS, companions, strict=True))
    return jnp.stack([tables[name] for name in POPULATIONS])


def _apply_misfit(anisotropy: Anisotropy, beta_misfit: Real, y: Array) -> Array:
    return 1 - (1 - anisotropy(y)) * jnp.exp(beta_misfit)


def _convolve_with_itself(satellites: Array) -> Array:
    """The difference of two independent satellites' positions and velocities, for each class of the first's."""
    density, sigma, kurtosis = satellites
    second, fourth = density * sigma**2, density * sigma**4 * kurtosis

    def convolve(one: Array, other: Array) -> Array:
        return jnp.einsum("iab,ac,bc->ic", _build_convolution(_X_NODES), one, other)

    def get_ratios(order: int) -> np.ndarray:
        return np.array([offsets.compute_moment_ratio(order) for offsets in _COMPANION_OFFSETS.values()])[:, None, None]

    total = convolve(density, density)
    variance = (1 + get_ratios(2)) * convolve(second, density) / total
    fourth = ((1 + get_ratios(4)) * convolve(fourth, density) + 6 * get_ratios(2) * convolve(second, second)) / total
    return jnp.stack([jnp.broadcast_to(total, variance.shape), jnp.sqrt(variance), fourth / variance**2], 1)


@constant
def _build_convolution(count: int) -> np.ndarray:
    """T[i, a, b], which takes two profiles at the satellites' nodes to their convolution at `count` nodes."""
    disc, x = POPULATIONS["satellites"], _compute_nodes(2.0, count)[:, None, None]

    def cardinal(r: np.ndarray) -> np.ndarray:
        # r Σ is nearer to a polynomial in ln r than Σ is.
        r = np.clip(r, _SMALLEST_X, 1)
        return disc.weights(r) * (disc.edge(r) / r)[..., None] * disc.nodes / disc.edge(disc.nodes)

    # Polar coordinates about one cusp cover the half-plane nearer to it. Symmetry gives the other half.
    (along, along_weights), (around, around_weights) = gauss_legendre(192), gauss_legendre(32)
    start = np.maximum(x - 1, 0)
    r, dr = start + (1 - start) * along[:, None] ** 2, (1 - start) * (2 * along * along_weights)[:, None]
    first = np.arccos(np.minimum(x / (2 * r), 1))
    sweep = np.maximum(np.arccos(np.clip((x**2 + r**2 - 1) / (2 * x * r), -1, 1)) - first, 0)
    angle = first + sweep * np.sin(np.pi / 2 * around)
    area = r * dr * sweep * np.pi * np.cos(np.pi / 2 * around) * around_weights
    far = (cardinal(np.sqrt(x**2 + r**2 - 2 * x * r * np.cos(angle))) * area[..., None]).sum(2)
    half = cardinal(r[..., 0]).swapaxes(1, 2) @ far
    return half + half.swapaxes(1, 2)
