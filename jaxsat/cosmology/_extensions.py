"""What dark energy and massive neutrinos do to the transfer function beyond the growth factor, fitted to CAMB.

The reference is massless ΛCDM with the same Ω_cold h² and Ωb h², whose acoustic peaks are at the same wavenumbers.
`scripts/fit_extensions.py` makes the coefficients.
"""

import itertools
from importlib.resources import files

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology._background import MAX_REDSHIFT, evolve_dark_energy, get_extensions
from jaxsat.cosmology._parameters import Cosmology
from jaxsat.cosmology._transfer import approximate_sound_horizon, compute_acoustic_phase
from jaxsat.numerics import Real, chebyshev_nodes, chebyshev_weights, check_range, constant, cubic, matmul

EXTENSION_RANGE = {"w0": (-1.4, -0.6), "wa": (-1.5, 0.5), "m_nu": (0.0, 0.4)}
"""The limits of w0, wa and m_nu within which the power spectrum is valid."""
SPECIES = ("total", "cold")
_NODE_COUNT, _LOG1P_Z_RANGE = 6, (0.0, float(np.log1p(MAX_REDSHIFT)))
REDSHIFT_NODES = np.expm1(chebyshev_nodes(_NODE_COUNT, *_LOG1P_Z_RANGE))


def compute_ln_correction(k: Array, cosmo: Cosmology) -> Array:
    """ln of the factor on the transfer function at k in h/Mpc, with shape (*k.shape, SPECIES, REDSHIFT_NODES)."""
    fit = load_fit()
    table = matmul(fit["components"], matmul(fit["coefficients"], compute_features(cosmo)))
    phase = compute_acoustic_phase(
        k * cosmo.h * approximate_sound_horizon(cosmo.omega_cold * cosmo.h**2, cosmo.omega_b * cosmo.h**2)
    )
    # The correction is constant beyond the table: outside the horizon, and far below the free-streaming length.
    return cubic(jnp.clip(phase, fit["phase"][1], fit["phase"][-2]), fit["phase"], table)


def interpolate_redshift(values: Array, z: Real) -> Array:
    """From REDSHIFT_NODES along the last axis to z, which broadcasts with the other axes."""
    return (values * chebyshev_weights(jnp.log1p(z), _NODE_COUNT, *_LOG1P_Z_RANGE)).sum(-1)


def compute_features(cosmo: Cosmology) -> Array:
    """The basis of the fit. Each term vanishes in ΛCDM with massless neutrinos."""
    values = zip(get_extensions(cosmo), EXTENSION_RANGE.items(), strict=True)
    w0, wa, m_nu = (check_range(value, *limits, name) for value, (name, limits) in values)
    omega_m, omega_cold = cosmo.omega_m, cosmo.omega_cold
    neutrino_fraction = 1 - omega_cold / omega_m
    # Variables scaled to about ±1.
    cold = jnp.log(omega_cold * cosmo.h**2 / 0.12) / 1.4
    baryons = jnp.log(cosmo.omega_b / omega_cold / 0.165) / 1.2
    mass, matter = jnp.log((m_nu + 0.03) / 0.11) / 1.4, jnp.log(omega_m / 0.27) / 0.8
    w0_scaled, wa_scaled = (w0 + 1) / 0.4, wa + 0.5

    def compute_excess(a: float) -> Array:
        """The effect on ln E² at scale factor a of replacing Λ by this dark energy."""
        ratio = (1 / omega_m - 1) * a**3
        return jnp.log((1 + ratio * evolve_dark_energy(a, w0, wa)) / (1 + ratio))

    early, middle, late = map(compute_excess, (3e-4, 1e-2, 0.15))
    terms: list[tuple[Real, list[Real], int]] = [
        (neutrino_fraction, [cold, baryons, mass], 4),
        (neutrino_fraction, [cold, mass, matter, late], 2),
        (w0 + 1, [cold, matter, w0_scaled, wa_scaled], 1),
        (wa, [cold, matter, wa_scaled], 1),
        (early, [cold, baryons, early], 3),
        (middle, [cold, baryons, matter, neutrino_fraction], 2),
        (late, [cold, matter, neutrino_fraction], 2),
    ]
    return jnp.concatenate([list_monomials(variables, degree) * amplitude for amplitude, variables, degree in terms])


def list_monomials(variables: list[Real], degree: int) -> Array:
    """All products of up to `degree` of the scalar `variables`."""
    indices = np.array(list(itertools.combinations_with_replacement(range(len(variables) + 1), degree)))
    return jnp.array([1.0, *variables])[indices].prod(-1)


@constant
def load_fit() -> dict[str, np.ndarray]:
    with files("jaxsat.cosmology").joinpath("extensions.npz").open("rb") as file, np.load(file) as arrays:
        return {name: array.astype(float) for name, array in arrays.items()}
