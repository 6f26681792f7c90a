"""The mean lensing signal of galaxies in a luminosity bin, from the CLF and the halo model.

Wavenumbers k and comoving virial radii are on grids with the same logarithmic step, so that k r_vir is on a third.
The Fourier transform of the profiles and the Hankel transform to ΔΣ are then fixed matrices.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array

from jaxsat.constants import CRITICAL_DENSITY
from jaxsat.cosmology import linear_power, share_spectrum
from jaxsat.galaxies import GeneralizedNFWTracers, TracerProfile, mean_centrals, mean_satellites
from jaxsat.halos import baryon_correction, halo_bias, halo_mass
from jaxsat.model import Model
from jaxsat.numerics import (
    Real,
    chebyshev_nodes,
    chebyshev_weights,
    check_range,
    constant,
    cubic,
    gauss_legendre,
    kernel,
    matmul,
)
from jaxsat.probes._probe import Parameters

RADIUS_RANGE, LOG_L_RANGE, REDSHIFT_RANGE = (0.01, 50.0), (7.0, 11.5), (0.0, 2.0)
# In ln k and ln r_vir. It is 0.075 in log M, and the radii span about 1e9 to 5e15 M☉/h.
_STEP = 0.0575
_WAVENUMBERS = 1e-4 * np.exp(_STEP * np.arange(320))
_VIRIAL_RADII = 0.022 * np.exp(_STEP * np.arange(90))
_LN_PROJECTED_RADII = -np.log(_WAVENUMBERS[::-1])
_PROFILE_NODE_COUNT, _CONCENTRATION_NODE_COUNT, _LN_INNERMOST_RADIUS = 160, 8, -10.0


class LensingSignal(NamedTuple):
    """The terms of ΔΣ in comoving h M☉/pc². Each is averaged over all the lenses, so they add up to `total`.

    Args:
        central: From the haloes of central lenses, with the shape of the radii.
        satellite: From the off-centre host haloes of satellite lenses.
        two_halo: From other haloes.
    """

    central: Array
    satellite: Array
    two_halo: Array

    @property
    def total(self) -> Array:
        """The sum of the three terms."""
        return self.central + self.satellite + self.two_halo


def predict_delta_sigma(
    r_p: Real, log_l_min: Real, log_l_max: Real, z: Real, parameters: Parameters, model: Model | None = None
) -> LensingSignal:
    """Predict the excess surface density around the galaxies of a volume-limited luminosity bin.

    ΔΣ(R) = ∫ (k dk / 2π) J₂(kR) [ρ_m b_g(k) b_m(k) P_lin(k) + ∫ dM n(M) M u_m (N_c + N_s u_s) / n_g], where u_m and
    u_s are the Fourier transforms of the NFW halo and of the satellites' profile, both truncated at r_vir. The stars
    and subhaloes of the lenses are left out. The first four arguments broadcast.

    Args:
        r_p: The projected radius R in comoving Mpc/h, from 0.01 to 50.
        log_l_min: log₁₀ of the bin's lower edge in L☉/h², from 7 to 11.5.
        log_l_max: That of its upper edge, which may be infinite.
        z: The redshift of the lenses, from 0 to 2.
        parameters: Scalar parameters by name, such as one of `Posterior.parameter_sets`. Others keep fiducial values.
        model: The baryon model, spectrum and ingredients, from `Model.of`. The default is that of a fit.

    Returns:
        The three terms and their `total`, in comoving h M☉/pc², with the broadcast shape of the arguments.
    """
    return _compute_signal(r_p, log_l_min, log_l_max, z, (model or Model.of()).at(parameters))


@kernel
def _compute_signal(r_p: Real, log_l_min: Real, log_l_max: Real, z: Real, model: Model) -> LensingSignal:
    cosmo, z = share_spectrum(model.cosmo), check_range(z, *REDSHIFT_RANGE, "z")[..., None]
    log_m = halo_mass(_VIRIAL_RADII.view() / (1 + z), z, cosmo)
    halo_density = 3 * _STEP * model.mass_function(log_m, z, cosmo)
    bias, median_concentration = halo_bias(log_m, z, cosmo), model.concentration(log_m, z, cosmo)
    matter_profile = _transform_profile(GeneralizedNFWTracers(1.0, 1.0), median_concentration)
    satellite_profile = _transform_profile(model.profile, median_concentration)

    low = check_range(log_l_min, *LOG_L_RANGE, "log_l_min")
    high = low + check_range(jnp.minimum(log_l_max, 20) - low, 1e-3, np.inf, "log_l_max − log_l_min")
    occupations = [
        function(low[..., None], log_m, model.clf, high[..., None]) for function in (mean_centrals, mean_satellites)
    ]
    galaxy_density = jnp.sum(halo_density * sum(occupations), -1, keepdims=True)
    central_weight, satellite_weight = (halo_density * x / galaxy_density for x in occupations)

    def sum_over_masses(weight: Array, profile: Array) -> Array:
        return jnp.sum(weight[..., None] * profile, -2)

    # Masses are in 1e12 M☉/h, so that mass over (Mpc/h)² is in h M☉/pc². Baryons change σ² as they change the mass.
    mass = 10 ** (log_m - 12)
    lensing_mass = mass * baryon_correction(log_m, model.baryons, cosmo) ** 2
    galaxy_bias = jnp.sum(central_weight * bias, -1, keepdims=True)
    galaxy_bias += sum_over_masses(satellite_weight * bias, satellite_profile)
    # The matter that is not in the grid's haloes counts as points, with the bias that makes the mean bias 1.
    mean_density = 1e-12 * CRITICAL_DENSITY * cosmo.omega_m
    clustered_density = mean_density + sum_over_masses(halo_density * bias * mass, matter_profile - 1)
    # Haloes trace the cold matter, and all matter lenses.
    cold, total = (jnp.sqrt(linear_power(_WAVENUMBERS, z, cosmo, species)) for species in ("cold", "total"))
    spectra = (
        sum_over_masses(central_weight * lensing_mass, matter_profile),
        sum_over_masses(satellite_weight * lensing_mass, matter_profile * satellite_profile),
        galaxy_bias * clustered_density * cold * total,
    )
    hankel = cubic(jnp.log(check_range(r_p, *RADIUS_RANGE, "r_p")), _LN_PROJECTED_RADII, _build_hankel_matrix())
    return LensingSignal(*(jnp.sum(hankel * spectrum, -1) for spectrum in spectra))


def _transform_profile(profile: TracerProfile, concentration: Array) -> Array:
    """u(k | M) of a profile truncated at r_vir, with shape (..., mass, k), from r_vir / r_s with shape (..., mass)."""
    ln_x, weights, fourier_matrix = _build_fourier_matrix()
    # u is smooth in ln c, so a few transforms serve all masses and bins.
    ln_c = jnp.log(concentration)
    low, high = jax.lax.stop_gradient((jnp.nanmin(ln_c) - 0.1, jnp.nanmax(ln_c) + 0.1))
    ln_c_nodes = low + (high - low) * chebyshev_nodes(_CONCENTRATION_NODE_COUNT, 0, 1)
    shells = weights * jnp.exp(3 * ln_x + profile.compute_ln_density(jnp.exp(ln_c_nodes[:, None] + ln_x)))
    table = matmul(shells / shells.sum(-1, keepdims=True), fourier_matrix)
    transforms = matmul(chebyshev_weights(ln_c, _CONCENTRATION_NODE_COUNT, low, high), table)
    # Mass i and wavenumber j need column i + j. Reshaping with one more column shifts each row by its index.
    *batch_shape, mass_count, column_count = transforms.shape
    padded = jnp.concatenate([transforms.reshape(*batch_shape, -1), jnp.zeros((*batch_shape, mass_count))], -1)
    return padded.reshape(*batch_shape, mass_count, column_count + 1)[..., : len(_WAVENUMBERS)]


@constant
def _build_fourier_matrix() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes in ln(r / r_vir), their weights, and sin(kr) / kr at each node for each k r_vir."""
    nodes, weights = gauss_legendre(_PROFILE_NODE_COUNT)
    ln_x, column_count = _LN_INNERMOST_RADIUS * nodes, len(_WAVENUMBERS) + len(_VIRIAL_RADII) - 1
    phase = _WAVENUMBERS[0] * _VIRIAL_RADII[0] * np.exp(ln_x[:, None] + _STEP * np.arange(column_count))
    # The taper removes the oscillations that the nodes cannot resolve, and which cancel in a smooth profile.
    return ln_x, weights, np.sinc(phase / np.pi) * _compute_taper(phase / 25)


@constant
def _build_hankel_matrix() -> np.ndarray:
    """The FFTLog matrix that takes f on the grid of k to ∫ (k dk / 2π) J₂(kR) f on the grid of R."""
    integrand = np.diag(_WAVENUMBERS * _compute_taper(2 * _WAVENUMBERS / _WAVENUMBERS[-1]))
    return (scipy.fft.fht(integrand, _STEP, mu=2) / (2 * np.pi * np.exp(_LN_PROJECTED_RADII))).T


def _compute_taper(x: np.ndarray) -> np.ndarray:
    """exp(−x⁴), and 0 where that is negligible, because subnormal numbers are slow."""
    return np.exp(-(x**4)) * (x < 2.3)
