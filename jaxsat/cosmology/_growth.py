"""The linear growth of cold matter. Radiation enters through its first-order term."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology._background import MAX_REDSHIFT, evolve_dark_energy, get_extensions
from jaxsat.cosmology._parameters import Cosmology
from jaxsat.numerics import Real, broadcast_fields, check_range, cubic, integrate, kernel

# Ωr h², of photons and massless neutrinos, as in the fit of the transfer function.
_RADIATION_DENSITY = 4.18e-5
# From recombination to one step past today, which keeps z = 0 inside the table in float32.
_STEP = np.log(1000) / 60
_LN_A = _STEP * np.arange(-60, 2)


@kernel
@broadcast_fields
def growth_factor(z: Real, cosmo: Cosmology) -> Array:
    """The linear growth factor of cold matter, on scales where neither neutrinos nor dark energy cluster.

    D is the growing solution of D̈ + 2H Ḋ = 4πG ρ_cold D.

    Args:
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        D(z) / D(0), with the broadcast shape of the arguments.
    """
    return compute_growing_mode(z, cosmo) / compute_growing_mode(0.0, cosmo)


def compute_growing_mode(z: Real, cosmo: Cosmology) -> Array:
    """D, normalised to a + (2/3) a_eq while matter dominates. In ΛCDM, that a becomes (5/2) Ωm E ∫ da / (a E)³."""
    a, omega_m = 1 / (1 + check_range(z, 0, MAX_REDSHIFT, "z")), check_range(cosmo.omega_m, 0.05, 1, "omega_m")
    equality = _RADIATION_DENSITY / (omega_m * cosmo.h**2)
    if not cosmo.is_lcdm:
        ln_ratio, slope = _solve_growth(omega_m, cosmo.omega_cold, *get_extensions(cosmo)[:2])
        return a * jnp.exp(cubic(jnp.log(a), _LN_A, ln_ratio, slope)) + 2 / 3 * equality
    matter = omega_m / (omega_m + (1 - omega_m) * a**3)
    # With a' = a u² the integrand is smooth at 0.
    integral = integrate(lambda u: u**4 / (matter[..., None] * (1 - u**6) + u**6) ** 1.5, 0.0, 1.0, 16)
    return 5 * matter * a * integral + 2 / 3 * equality


@jax.jit
def _solve_growth(omega_m: Array, omega_cold: Array, w0: Array, wa: Array) -> tuple[Array, Array]:
    """ln(D/a) and its slope at _LN_A, by Runge-Kutta steps of f' = (3/2) Ω_cold − f² − (1 − 3 w Ω_de) f / 2."""
    ln_a = np.linspace(_LN_A[:-1], _LN_A[1:], 3, axis=1)
    a = np.exp(ln_a)
    dark_energy = (1 - omega_m) * a**3 * evolve_dark_energy(a, w0, wa)
    source = 1.5 * omega_cold / (omega_m + dark_energy)
    drag = (1 - 3 * (w0 + wa * (1 - a)) * dark_energy / (omega_m + dark_energy)) / 2

    def step(state: Array, coefficients: tuple[Array, Array]) -> tuple[Array, Array]:
        def differentiate(state: Array, index: int) -> Array:
            f = state[1]
            return jnp.stack([f - 1, coefficients[0][index] - f * (f + coefficients[1][index])])

        k1 = differentiate(state, 0)
        k2 = differentiate(state + float(_STEP) / 2 * k1, 1)
        k3 = differentiate(state + float(_STEP) / 2 * k2, 1)
        k4 = differentiate(state + float(_STEP) * k3, 2)
        return (state + float(_STEP) / 6 * (k1 + 2 * k2 + 2 * k3 + k4),) * 2

    initial = jnp.stack([0.0, jnp.sqrt(drag[0, 0] ** 2 / 4 + source[0, 0]) - drag[0, 0] / 2])
    ln_ratio, f = jnp.vstack([initial, jax.lax.scan(step, initial, (source, drag))[1]]).T
    return ln_ratio, f - 1
