"""The matter transfer function: Eisenstein and Hu's smooth form, times a polynomial correction fitted to CAMB.

The transfer function depends on the physical densities alone. At fixed k × sound horizon the acoustic peaks do not
move, so the correction is smooth in both densities. `scripts/fit_transfer.py` makes the coefficients.
"""

from importlib.resources import files

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import CMB_TEMPERATURE
from jaxsat.numerics import Real, constant, cubic, matmul

FITTED_RANGE = {"omega_m": (0.12, 0.6), "omega_b": (0.03, 0.065), "h": (0.5, 0.9)}
"""The limits of Ωm, Ωb and h within which the power spectrum is valid."""
DEGREE = 7


def approximate_sound_horizon(matter: Real, baryons: Real) -> Array:
    """In Mpc, from Ωm h² and Ωb h² (Eisenstein & Hu 1998, eq. 26)."""
    return 44.5 * jnp.log(9.83 / matter) / jnp.sqrt(1 + 10 * baryons**0.75)


def compute_ln_smooth_transfer(k: Real, matter: Real, baryons: Real) -> Array:
    """ln T without acoustic peaks, for k in 1/Mpc (Eisenstein & Hu 1998, eqs. 28-31)."""
    fraction = baryons / matter
    alpha = 1 - 0.328 * jnp.log(431 * matter) * fraction + 0.38 * jnp.log(22.3 * matter) * fraction**2
    # 1 / (1 + x⁴), written so that float32 cannot overflow.
    large_scale = (1 - jnp.tanh(2 * jnp.log(0.43 * k * approximate_sound_horizon(matter, baryons)))) / 2
    q = k * (CMB_TEMPERATURE / 2.7) ** 2 / (matter * (alpha + (1 - alpha) * large_scale))
    return -jnp.log1p((14.2 + 731 / (1 + 62.5 * q)) * q**2 / jnp.log(2 * np.e + 1.8 * q))


def compute_ln_transfer(k: Real, matter: Real, baryons: Real) -> Array:
    """ln T of all matter, for k in 1/Mpc."""
    grid, coefficients = _load_fit()
    correction = matmul(coefficients, compute_transfer_features(matter, baryons))
    phase = compute_acoustic_phase(k * approximate_sound_horizon(matter, baryons))
    return compute_ln_smooth_transfer(k, matter, baryons) + cubic(phase, grid, correction)


def compute_acoustic_phase(ks: Real) -> Array:
    """A transform of k × sound horizon in which a uniform grid resolves the acoustic peaks."""
    return jnp.log(ks) + 8 * jnp.arctan(ks / 50)


def compute_transfer_features(matter: Real, baryons: Real) -> Array:
    """The correction's basis, in two variables scaled to about ±1."""
    x, y = jnp.log(matter / 0.12) / 1.4, jnp.log(baryons / matter / 0.165) / 1.2
    # One product over indices compiles to a single loop, where a stack of powers compiles to one for each term.
    factors = [[0] * (DEGREE - i - j) + [1] * i + [2] * j for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)]
    return jnp.array([1.0, x, y])[np.array(factors)].prod(-1)


@constant
def _load_fit() -> tuple[np.ndarray, np.ndarray]:
    with files("jaxsat.cosmology").joinpath("transfer.npz").open("rb") as file, np.load(file) as table:
        return table["phase"], table["coefficients"].astype(float)
