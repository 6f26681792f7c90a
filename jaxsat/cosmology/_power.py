"""The linear matter power spectrum and its variance in spheres."""

import dataclasses

import equinox as eqx
import interpax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import spherical_jn

from jaxsat.constants import CRITICAL_DENSITY, HUBBLE_DISTANCE, LN10
from jaxsat.cosmology._extensions import SPECIES, compute_ln_correction, interpolate_redshift
from jaxsat.cosmology._growth import compute_growing_mode, growth_factor
from jaxsat.cosmology._parameters import Cosmology, require_scalar_fields
from jaxsat.cosmology._transfer import FITTED_RANGE, compute_ln_smooth_transfer, compute_ln_transfer
from jaxsat.numerics import Real, broadcast_fields, check_range, constant, convert_argument, cubic, kernel

_PIVOT = 0.05
_LOG_M_RANGE = (6.0, 17.0)
_WAVENUMBERS = np.geomspace(1e-4, 1e4, 768)
# Wider than _LOG_M_RANGE needs at any Ωm, so that the spline's end cells are never used. One radius is 8 Mpc/h.
_LN_RADII = np.log(8) + 0.1 * np.arange(-71, 30)
_SIGMA_8_INDEX = 71


class TabulatedPower(eqx.Module):
    """A `Cosmology.spectrum` that interpolates a table with a cubic spline in ln k and ln P.

    Beyond each end it continues with the table's last slope, and the curvature of Eisenstein and Hu's spectrum.

    Args:
        k: Wavenumbers in h/Mpc, with shape (n,). They must increase and cover 1e-3 to 10.
        power: The linear power at z = 0 in (Mpc/h)³, with shape (n,).
    """

    ln_k: Array
    ln_power: Array

    def __init__(self, k: np.ndarray, power: Real) -> None:
        k, power = np.asarray(convert_argument("k", k), float), convert_argument("power", power)
        if not (np.all(np.diff(k) > 0) and 0 < k[0] <= 1.001e-3 and k[-1] >= 9.99 and k.shape == np.shape(power)):
            raise ValueError("k must increase, cover 1e-3 to 10 h/Mpc, and have the same shape as power")
        self.ln_k = jnp.log(k)
        self.ln_power = jnp.log(check_range(jnp.asarray(power), 1e-37, np.inf, "power"))

    def __call__(self, k: Array, cosmo: Cosmology) -> Array:
        def compute_ln_template(ln_k: Array) -> Array:
            densities = cosmo.omega_m * cosmo.h**2, cosmo.omega_b * cosmo.h**2
            return 2 * compute_ln_smooth_transfer(jnp.exp(ln_k) * cosmo.h, *densities)

        ln_k = jnp.log(k).ravel()
        inside = jnp.clip(ln_k, self.ln_k[0], self.ln_k[-1])
        slopes = jnp.diff(self.ln_power - compute_ln_template(self.ln_k)) / jnp.diff(self.ln_k)
        extrapolation = (ln_k - inside) * jnp.where(ln_k < inside, slopes[0], slopes[-1])
        extrapolation += compute_ln_template(ln_k) - compute_ln_template(inside)
        with jax.default_matmul_precision("highest"):
            return jnp.exp(interpax.interp1d(inside, self.ln_k, self.ln_power) + extrapolation).reshape(k.shape)


class _CosmologyWithVariances(Cosmology):
    variances: tuple[Array, Real]

    def __init__(self, cosmo: Cosmology) -> None:
        for field in dataclasses.fields(Cosmology):
            setattr(self, field.name, getattr(cosmo, field.name))
        self.variances = _compute_variances(cosmo)


def share_spectrum(cosmo: Cosmology) -> Cosmology:
    """Precompute σ(R), so that several kernels evaluate and differentiate the spectrum only once.

    Args:
        cosmo: A cosmology with scalar fields.

    Returns:
        The same cosmology, with a table of σ(R). Do not change its fields, because the table is not updated.
    """
    require_scalar_fields(cosmo, "share_spectrum")
    return _CosmologyWithVariances(cosmo)


@kernel
@broadcast_fields
def linear_power(k: Real, z: Real, cosmo: Cosmology, species: str = "total") -> Array:
    """The linear matter power spectrum, P(k, z) ∝ A_s k^n_s T²(k) D²(z).

    The transfer function T is Eisenstein and Hu's (1998) without acoustic peaks, times corrections fitted to CAMB.

    Args:
        k: The comoving wavenumber in h/Mpc, from 1e-5 to 1e4.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        species: "total", or "cold" to exclude the neutrinos.

    Returns:
        P in comoving (Mpc/h)³, with the broadcast shape of the arguments.
    """
    (_, amplitude), index = _compute_variances(cosmo), _get_species_index(species)
    power = _compute_unscaled_power(check_range(k, 1e-5, 1e4, "k"), cosmo)
    if not cosmo.is_lcdm:
        power = jnp.exp(interpolate_redshift(jnp.log(power[..., index, :]), z))
    return amplitude * power * growth_factor(z, cosmo) ** 2


@kernel
@broadcast_fields
def smooth_power_slope(k: Real, cosmo: Cosmology) -> Array:
    """The logarithmic slope of Eisenstein and Hu's (1998) spectrum without acoustic peaks.

    Args:
        k: The comoving wavenumber in h/Mpc.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        d ln P / d ln k, with the broadcast shape of the arguments.
    """
    wavenumber = jnp.asarray(k) * cosmo.h
    _, slope = jax.jvp(
        lambda k: compute_ln_smooth_transfer(k, *_compute_physical_densities(cosmo)), (wavenumber,), (wavenumber,)
    )
    return cosmo.n_s + 2 * slope


@kernel
def lagrangian_radius(log_m: Real, cosmo: Cosmology) -> Array:
    """The radius that holds a mass at the mean density of cold matter, R = (3M / 4π ρ_cold)^(1/3).

    Args:
        log_m: log₁₀ of the halo mass in M☉/h.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        R in comoving Mpc/h, with the broadcast shape of the arguments.
    """
    return _compute_lagrangian_radius(check_range(log_m, 0, 20, "log_m"), cosmo)


def _compute_lagrangian_radius(log_m: Real, cosmo: Cosmology) -> Array:
    return jnp.exp((LN10 * log_m - jnp.log(4 * np.pi / 3 * CRITICAL_DENSITY * cosmo.omega_cold)) / 3)


@kernel
@broadcast_fields
def sigma_r(radius: Real, z: Real, cosmo: Cosmology, species: str = "total") -> Array:
    """The rms linear overdensity in spheres: σ² = ∫ d ln k k³ P W²(kR) / 2π², where W is a top hat's transform.

    Args:
        radius: R in comoving Mpc/h, from 0.01 to 100.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.
        species: "total", or "cold" to exclude the neutrinos.

    Returns:
        σ, with the broadcast shape of the arguments.
    """
    return _compute_sigma_and_slope(check_range(radius, 0.01, 100, "radius"), z, cosmo, _get_species_index(species))[0]


@kernel
def sigma_m(log_m: Real, z: Real, cosmo: Cosmology) -> Array:
    """The rms linear overdensity of cold matter in spheres of a mass's `lagrangian_radius`.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h, from 6 to 17.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        σ(M, z), with the broadcast shape of the arguments.
    """
    return sigma_m_and_slope(log_m, z, cosmo)[0]


@kernel
@broadcast_fields
def sigma_m_and_slope(log_m: Real, z: Real, cosmo: Cosmology) -> tuple[Array, Array]:
    """`sigma_m` and its logarithmic slope.

    Args:
        log_m: log₁₀ of the halo mass in M☉/h, from 6 to 17.
        z: The redshift, from 0 to 10.
        cosmo: The cosmology. Its array fields broadcast with the other arguments.

    Returns:
        σ(M, z) and d ln σ / d ln M, each with the broadcast shape of the arguments.
    """
    radius = _compute_lagrangian_radius(check_range(log_m, *_LOG_M_RANGE, "log_m"), cosmo)
    sigma, slope = _compute_sigma_and_slope(radius, z, cosmo, _get_species_index("cold"))
    return sigma, slope / 3


def _get_species_index(species: str) -> int:
    if species not in SPECIES:
        raise ValueError(f'species = {species!r} is unknown: use "total" or "cold"')
    return SPECIES.index(species)


def _compute_sigma_and_slope(radius: Array, z: Real, cosmo: Cosmology, species_index: int) -> tuple[Array, Array]:
    variances, amplitude = _compute_variances(cosmo)
    variance, derivative = variances if cosmo.is_lcdm else variances[:, :, species_index]
    table = jnp.stack([jnp.log(amplitude * variance), derivative / variance], 1) / 2
    values = cubic(jnp.log(radius), _LN_RADII, table)
    if not cosmo.is_lcdm:
        values = interpolate_redshift(values, jnp.expand_dims(z, -1))
    return jnp.exp(values[..., 0]) * growth_factor(z, cosmo), values[..., 1]


def _compute_variances(cosmo: Cosmology) -> tuple[Array, Real]:
    """σ² and dσ²/d ln R of `_compute_unscaled_power` on the grid of radii, and the factor that scales it."""
    if isinstance(cosmo, _CosmologyWithVariances):
        return cosmo.variances
    power = _compute_unscaled_power(jnp.asarray(_WAVENUMBERS.view()), cosmo)
    variances = jnp.tensordot(_build_window_matrix(), power, 1, precision="highest").reshape(2, -1, *power.shape[1:])
    if cosmo.sigma_8 is None:
        return variances, 1.0
    variance_8 = variances[0, _SIGMA_8_INDEX]
    if not cosmo.is_lcdm:
        variance_8 = jnp.exp(interpolate_redshift(jnp.log(variance_8[0]), 0.0))
    return variances, check_range(cosmo.sigma_8, 0.1, 3, "sigma_8") ** 2 / variance_8


def _compute_unscaled_power(k: Array, cosmo: Cosmology) -> Array:
    """P(k, z) over the growth factor squared. Beyond ΛCDM it has two more axes, for the species and the redshift."""
    power = _compute_builtin_power(k, cosmo) if cosmo.spectrum is None else cosmo.spectrum(k, cosmo)
    if cosmo.is_lcdm:
        return power
    ln_correction = compute_ln_correction(k, cosmo)
    if cosmo.spectrum is not None:
        ln_correction -= interpolate_redshift(ln_correction[..., :1, None, :], 0.0)
    return power[..., None, None] * jnp.exp(2 * ln_correction)


def _compute_builtin_power(k: Array, cosmo: Cosmology) -> Array:
    """The primordial spectrum, evolved to today with the transfer function of massless ΛCDM."""
    a_s = 2e-9 if cosmo.a_s is None else check_range(cosmo.a_s, 1e-11, 1e-7, "a_s")
    tilt = (check_range(cosmo.n_s, 0.7, 1.3, "n_s") - 1) * jnp.log(k * cosmo.h / _PIVOT)
    shape = jnp.exp(tilt + 2 * compute_ln_transfer(k * cosmo.h, *_compute_physical_densities(cosmo)))
    amplitude = 0.4 * HUBBLE_DISTANCE**2 * compute_growing_mode(0.0, cosmo) / cosmo.omega_cold
    return 2 * np.pi**2 * a_s * amplitude**2 * k * shape


def _compute_physical_densities(cosmo: Cosmology) -> tuple[Array, Array]:
    """Ω_cold h² and Ωb h²."""
    omega_m, omega_b, h = (check_range(getattr(cosmo, name), *span, name) for name, span in FITTED_RANGE.items())
    return (omega_m if cosmo.m_nu is None else omega_m - cosmo.omega_m + cosmo.omega_cold) * h**2, omega_b * h**2


@constant
def _build_window_matrix() -> np.ndarray:
    """The matrix that takes P on the grid of wavenumbers to σ², then dσ²/d ln R, on the grid of radii."""
    x = np.exp(_LN_RADII)[:, None] * _WAVENUMBERS
    window, derivative = 3 * spherical_jn(1, x) / x, -3 * spherical_jn(2, x)
    measure = np.log(_WAVENUMBERS[1] / _WAVENUMBERS[0]) * _WAVENUMBERS**3 / (2 * np.pi**2)
    return np.r_[window**2, 2 * window * derivative] * measure
