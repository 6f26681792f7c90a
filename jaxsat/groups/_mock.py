"""Simulated groups, drawn from the model of `GroupLikelihood`."""

import jax
import numpy as np
from astropy.table import Table
from scipy.integrate import cumulative_trapezoid

from jaxsat.cosmology import Cosmology
from jaxsat.dynamics import generalized_gaussian
from jaxsat.errors import InputError
from jaxsat.groups._moments import MomentTable
from jaxsat.groups._settings import GroupSelection
from jaxsat.halos import halo_radius
from jaxsat.settings import check_seed

_RADIUS_COUNT = 2048


def simulate_group(
    log_m: float,
    member_count: int,
    interloper_count: int = 0,
    *,
    concentration: float = 5.0,
    scale_ratio: float = 1.5,
    beta: float = 0.3,
    redshift: float = 0.05,
    selection: GroupSelection | None = None,
    cosmo: Cosmology | None = None,
    mass_def: str = "200c",
    anisotropy: str = "tiret",
    seed: int = 0,
) -> Table:
    """Draw the galaxies of one spherical group in equilibrium, and uniform interlopers.

    Args:
        log_m: log₁₀ of the mass in M☉/h.
        member_count: The number of members between `r_min` and `r_max`. Some may exceed `max_velocity`.
        interloper_count: The number of interlopers in the window.
        concentration: The halo's radius over its scale radius.
        scale_ratio: The galaxies' scale radius over the halo's.
        beta: The parameter of the law `anisotropy`.
        redshift: The group's redshift.
        selection: The window and the velocity error. `r_max` defaults to the halo's radius.
        cosmo: The cosmology.
        mass_def: The definition of `log_m` and `concentration`.
        anisotropy: "tiret" or "constant", as in `GroupSettings`.
        seed: The random seed.

    Returns:
        `radius` in physical Mpc/h, `velocity` and `velocity_error` in km/s, `redshift` (the group's) and `is_member`.
    """
    check_seed(seed)
    if min(member_count, interloper_count) < 0:
        raise InputError(f"member_count = {member_count} and interloper_count = {interloper_count} must be 0 or more")
    selection, rng = selection or GroupSelection(), np.random.default_rng(seed)
    with jax.enable_x64(True):
        r_vir = float(halo_radius(log_m, redshift, cosmo or Cosmology(), mass_def))
        grid = np.geomspace(selection.r_min, selection.r_max or r_vir, _RADIUS_COUNT)
        moments = MomentTable.build(anisotropy).interpolate(grid, log_m, r_vir, concentration, scale_ratio, beta)
        _, ln_scale, power = map(np.asarray, generalized_gaussian(moments.sigma_los, moments.kurtosis))
    enclosed_count = cumulative_trapezoid(grid * np.asarray(moments.surface_density), grid, initial=0)
    radius = np.interp(rng.uniform(0, enclosed_count[-1], member_count), enclosed_count, grid)
    ln_scale, power = np.interp(radius, grid, ln_scale), np.interp(radius, grid, power)
    velocity = rng.choice([-1, 1], member_count) * np.exp(ln_scale) * rng.gamma(1 / power) ** (1 / power)
    velocity = rng.normal(velocity, selection.velocity_error)
    radius = np.append(radius, np.sqrt(rng.uniform(grid[0] ** 2, grid[-1] ** 2, interloper_count)))
    velocity = np.append(velocity, selection.max_velocity * rng.uniform(-1, 1, interloper_count))
    table = Table({"radius": radius, "velocity": velocity})
    table["velocity_error"], table["redshift"] = selection.velocity_error, redshift
    table["is_member"] = np.arange(len(table)) < member_count
    return table
