"""The commands that count and fit the satellites of simulated haloes."""

from pathlib import Path
from typing import Literal

from cyclopts import App

from jaxsat.cli._app import NOT_CONVERGED, app
from jaxsat.cli._options import DEFAULT_SAMPLING, Columns, MassDef, Out, Overwrite, Rescale, Sampling, Units

abundance = App(name="abundance", help="Count and fit the satellites of simulated haloes.")
app.command(abundance)


@abundance.command
def count(
    haloes: Path,
    subhaloes: Path | None = None,
    /,
    *,
    out: Out,
    omega_m: float,
    h: float,
    z: float,
    omega_b: float | None = None,
    box_size: float | None = None,
    units: Units = "msun/h",
    select: Literal["stellar_mass", "total_mass", "v_peak", "matched_v_peak"] = "stellar_mass",
    threshold: float | None = None,
    mass_def: MassDef = "200c",
    min_satellites: int = 8,
    min_mass: float | None = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Count each halo's satellites in one snapshot.

    Parameters
    ----------
    haloes
        A table of haloes, or one of haloes and subhaloes together.
    subhaloes
        A table of subhaloes.
    omega_m
        The simulation's Ωm.
    h
        Its H₀ over 100 km/s/Mpc.
    z
        The snapshot's redshift.
    omega_b
        Its Ωb, which the stellar-mass cut needs.
    box_size
        The side of the periodic box.
    select
        The property on which subhaloes are selected.
    threshold
        In M☉ or km/s, before scaling with cosmology. By default 2e11 (stellar), 1e12 (total) or 400 (V_peak).
    min_satellites
        Start at the lowest mass bin where a halo has this many satellites.
    min_mass
        Leave out haloes below this mass in M☉, before scaling with the baryon fraction.
    """
    from jaxsat.abundance import Cuts, Simulation, pipeline

    simulation = Simulation(omega_m=omega_m, omega_b=omega_b, h=h, z=z, box_size=box_size, units=units)
    cuts = Cuts(select=select, threshold=threshold, mass_def=mass_def, min_satellites=min_satellites, min_mass=min_mass)
    pipeline.count(haloes, subhaloes, out, simulation=simulation, cuts=cuts, columns=columns, overwrite=overwrite)


@abundance.command
def compare(
    directories: list[Path], /, *, out: Out, sigma_8: float | None = None, overwrite: Overwrite = False
) -> None:
    """Plot counts from several simulations or stellar-mass thresholds, to test convergence and the mass range.

    Parameters
    ----------
    directories
        Output directories of `jaxsat abundance count`.
    sigma_8
        The simulations' σ8, to compare them with the emulator.
    """
    from jaxsat.abundance import pipeline

    pipeline.compare(directories, out, sigma_8=sigma_8, overwrite=overwrite)


@abundance.command
def fit(
    counts: Path,
    /,
    *,
    out: Out,
    h: float | None = None,
    units: Units = "msun/h",
    method: Literal["nuts", "ml"] = "nuts",
    min_satellites: int = 0,
    rescale: Rescale = False,
    max_scatter: float = 1.0,
    columns: Columns = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    overwrite: Overwrite = False,
) -> int:
    """Fit the amplitude, slope and scatter of the satellite-mass relation.

    Parameters
    ----------
    counts
        A table of halo masses and satellite counts.
    h
        H₀ over 100 km/s/Mpc, which masses in M☉/h need.
    method
        Maximum likelihood and then the posterior, or maximum likelihood alone.
    min_satellites
        Start at the lowest mass bin where a halo has this many satellites.
    max_scatter
        The upper limit of the flat prior on the scatter.
    """
    from jaxsat.abundance import pipeline

    _, posterior = pipeline.fit(
        counts,
        out,
        h=h,
        units=units,
        columns=columns,
        method=method,
        min_satellites=min_satellites,
        rescale=rescale,
        max_scatter=max_scatter,
        overwrite=overwrite,
        **sampling.options(),
    )
    return 0 if posterior is None or posterior.converged else NOT_CONVERGED


@abundance.command
def power_law(
    table: Path | None = None,
    /,
    *,
    out: Out,
    mass_def: MassDef = "200c",
    columns: Columns = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    overwrite: Overwrite = False,
) -> int:
    """Fit the relation's parameters as power laws in cosmology.

    Parameters
    ----------
    table
        A row for each snapshot's fit. By default, Magneticum's.
    """
    from jaxsat.abundance import pipeline

    posterior = pipeline.power_law(
        table, out, mass_def=mass_def, columns=columns, overwrite=overwrite, **sampling.options()
    )
    return 0 if posterior.converged else NOT_CONVERGED
