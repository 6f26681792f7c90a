"""The halo occupation distribution of Zheng, Coil & Zehavi (2007), eqs. 2 and 5."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc

from jaxsat.constants import LN10
from jaxsat.cosmology import Cosmology
from jaxsat.halos import halo_bias, mass_function
from jaxsat.numerics import Real, broadcast_fields, check_range, kernel

_LOG_M_STEP = 0.01


class HOD(eqx.Module):
    """The five parameters, with masses as log₁₀ of M☉/h. The defaults are the paper's fit to SDSS at M_r < −20.

    Args:
        log_m_min: The mass at which half of the haloes have a central, from 9.5 to 16.
        sigma_log_m: The width of that transition, from 0.02 to 2.
        log_m0: The mass below which there are no satellites.
        log_m1: M₁′, the normalisation of the number of satellites.
        alpha: Its slope, from 0 to 4.
    """

    log_m_min: Real = 12.02
    sigma_log_m: Real = 0.26
    log_m0: Real = 11.38
    log_m1: Real = 13.31
    alpha: Real = 1.06


@kernel
def compute_hod_centrals(log_m: Real, hod: HOD) -> Array:
    """⟨N_c⟩ = [1 + erf((log M − log M_min) / σ)] / 2 in haloes of 10**log_m M☉/h. log_m and the fields broadcast.

    Args:
        log_m: log₁₀ of the virial mass in M☉/h.
        hod: The occupation.
    """
    distance = check_range(hod.log_m_min, 9.5, 16, "log_m_min") - check_range(log_m, 6, 17, "log_m")
    return erfc(distance / check_range(hod.sigma_log_m, 0.02, 2, "sigma_log_m")) / 2


@kernel
def compute_hod_satellites(log_m: Real, hod: HOD) -> Array:
    """⟨N_s⟩ = ⟨N_c⟩ ((M − M₀) / M₁′)^α in haloes of 10**log_m M☉/h, and 0 for M ≤ M₀.

    Args:
        log_m: log₁₀ of the virial mass in M☉/h.
        hod: The occupation.
    """
    excess = log_m - check_range(hod.log_m0, 0, 17, "log_m0")
    ln_ratio = jnp.log(-jnp.expm1(-LN10 * jnp.where(excess <= 0, 1.0, excess)))
    ln_ratio += LN10 * (log_m - check_range(hod.log_m1, 9, 17, "log_m1"))
    return compute_hod_centrals(log_m, hod) * jnp.exp(check_range(hod.alpha, 0, 4, "alpha") * ln_ratio) * (excess > 0)


@kernel
@broadcast_fields
def compute_hod_number_density(z: Real, cosmo: Cosmology, hod: HOD, mass_def: str = "200m") -> Array:
    """∫ dM n(M, z) (⟨N_c⟩ + ⟨N_s⟩) in comoving (h/Mpc)³, over 8 ≤ log M ≤ 16.5, with Tinker et al.'s mass function.

    Args:
        z: The redshift.
        cosmo: The cosmology.
        hod: The occupation.
        mass_def: The mass definition: "vir", "200m" or "200c".
    """
    return _compute_galaxies_by_mass(z, cosmo, hod, mass_def)[1].sum(-1)


@kernel
@broadcast_fields
def compute_hod_bias(z: Real, cosmo: Cosmology, hod: HOD, mass_def: str = "200m") -> Array:
    """The galaxies' large-scale bias: `halo_bias`, averaged over the galaxies of `compute_hod_number_density`.

    Args:
        z: The redshift.
        cosmo: The cosmology.
        hod: The occupation.
        mass_def: The mass definition: "vir", "200m" or "200c".
    """
    log_m, density = _compute_galaxies_by_mass(z, cosmo, hod, mass_def)
    return (density * halo_bias(log_m, jnp.expand_dims(z, -1), cosmo, mass_def)).sum(-1) / density.sum(-1)


def _compute_galaxies_by_mass(z: Real, cosmo: Cosmology, hod: HOD, mass_def: str) -> tuple[np.ndarray, Array]:
    log_m = np.arange(8 + _LOG_M_STEP / 2, 16.5, _LOG_M_STEP)
    haloes = LN10 * _LOG_M_STEP * mass_function(log_m, jnp.expand_dims(z, -1), cosmo, mass_def=mass_def)
    return log_m, haloes * (compute_hod_centrals(log_m, hod) + compute_hod_satellites(log_m, hod))
