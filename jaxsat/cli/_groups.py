"""The command that measures the dynamical masses of groups and clusters."""

from pathlib import Path
from typing import Literal

from jaxsat.cli._app import NOT_CONVERGED, Seed, app
from jaxsat.cli._options import Columns, Out, Overwrite


@app.command(name="groups")
def fit_groups(
    galaxies: Path,
    /,
    *,
    out: Out,
    centres: Path | None = None,
    redshift: float | None = None,
    columns: Columns = None,
    r_min: float = 0.02,
    r_max: float | None = None,
    max_velocity: float = 4000.0,
    velocity_error: float = 0.0,
    min_galaxy_count: int = 4,
    mass_def: str = "200c",
    anisotropy: Literal["tiret", "constant"] = "tiret",
    ignore_radial_counts: bool = False,
    mass_scatter: float = 0.1,
    priors: Path | None = None,
    omega_m: float = 0.315,
    hubble: float = 0.6736,
    ess: int = 1000,
    max_draws: int = 50_000,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> int:
    """Measure the dynamical mass of a cluster, or of each group in a catalogue.

    Parameters
    ----------
    galaxies
        A table with ra, dec and redshift (or cz), or with radius and velocity. A group column assigns rows to groups.
    centres
        A table of the groups to fit, with any of group, ra, dec, redshift and r_max.
    redshift
        The group's redshift. By default, its galaxies' median.
    columns
        A column's name by role, as in --columns.group GroupID.
    r_min
        The smallest projected radius to fit, in physical Mpc/h.
    r_max
        The largest. By default, just beyond each group's outermost galaxy.
    max_velocity
        The largest velocity offset to fit, in km/s. Give the cut with which the galaxies were selected, if any.
    velocity_error
        The error in km/s of galaxies for which the table has none.
    min_galaxy_count
        Skip groups with fewer galaxies inside these limits.
    mass_def
        The definition of the masses, such as 200c, 500c, 200m or vir.
    anisotropy
        Orbits that are isotropic at the centre and tend to beta outside (tiret), or a constant beta.
    ignore_radial_counts
        Fit only the velocities at the given radii, for samples whose completeness varies with the radius.
    mass_scatter
        The scatter in dex of true masses about the spherical model, which the errors include.
    priors
        A TOML file that overrides priors or fixes parameters.
    omega_m
        The matter density.
    hubble
        h = H0 / (100 km/s/Mpc), which converts radii that are stated in kpc or Mpc.
    ess
        Sample until each group has this many effective samples.
    max_draws
        Give up on a group after this many draws.
    """
    from jaxsat.cosmology import Cosmology
    from jaxsat.groups import GroupSelection, GroupSettings, pipeline

    posteriors = pipeline.fit(
        galaxies,
        out,
        centres=centres,
        redshift=redshift,
        columns=columns,
        selection=GroupSelection(
            r_min=r_min,
            r_max=r_max,
            max_velocity=max_velocity,
            velocity_error=velocity_error,
            min_galaxy_count=min_galaxy_count,
        ),
        settings=GroupSettings(
            mass_def=mass_def,
            anisotropy=anisotropy,
            use_radial_counts=not ignore_radial_counts,
            mass_scatter=mass_scatter,
            ess=ess,
            max_draws=max_draws,
            seed=seed,
        ),
        priors=priors,
        cosmo=Cosmology(omega_m, h=hubble),
        overwrite=overwrite,
    )
    return NOT_CONVERGED if any("not_converged" in posterior.flags for posterior in posteriors) else 0
