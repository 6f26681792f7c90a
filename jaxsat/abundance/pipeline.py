"""The `jaxsat abundance` commands, as Python calls. With `out`, each writes its results and figures there."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from jaxsat.abundance._comparison import MIN_POWER_LAW_MASS, CountRun
from jaxsat.abundance._counts import HaloCounts, Units, read_counts
from jaxsat.abundance._fit import MAX_SCATTER, AbundanceFit, fit_abundance, sample_abundance
from jaxsat.abundance._power_law import fit_power_law
from jaxsat.abundance._subhaloes import Cuts, Simulation, count_satellites
from jaxsat.abundance.plots import plot_convergence, plot_counts, plot_mass_range, plot_power_law, plot_power_law_corner
from jaxsat.emulator import OUTPUTS, read_snapshots
from jaxsat.errors import InputError
from jaxsat.galaxies import FAINT_SATELLITE_RATIO
from jaxsat.output import Output, define_command, show_progress
from jaxsat.plots import plot_corner
from jaxsat.sampling import Posterior, Sampler
from jaxsat.settings import validate_names


@define_command("abundance count")
def count(
    haloes: Any,
    subhaloes: Any = None,
    out: str | Path | None = None,
    *,
    simulation: Simulation,
    cuts: Cuts | None = None,
    columns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> HaloCounts:
    """Count the satellites of a simulation's haloes, and write counts.csv, which `fit` reads, and counts.png.

    Args:
        haloes: The haloes, or the haloes and subhaloes together, as a file, an astropy table, a data frame or a dict of
            arrays.
        subhaloes: The subhaloes, if they are in a separate table.
        out: The output directory. With None, nothing is written.
        simulation: The snapshot's cosmology, redshift and units.
        cuts: The selection. The default is `Cuts()`.
        columns: The name of the column for each role, where it is not recognised.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The hosts that pass the cuts, with masses in M☉.
    """
    output = Output(out, ["counts.csv", "counts.png"], overwrite, quiet)
    counts = count_satellites(haloes, subhaloes, simulation=simulation, cuts=cuts, columns=columns)
    output.console.print("\n".join(f"{name}: {value}" for name, value in counts.summary().items()))
    summary = {"sample": counts.summary(), "simulation": simulation.model_dump()}
    output.write(summary, {"counts.csv": counts.to_table(), "counts.png": lambda: plot_counts(counts)})
    return counts


@define_command("abundance compare")
def compare(
    directories: Sequence[str | Path],
    out: str | Path | None = None,
    *,
    sigma_8: float | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> list[dict[str, Any]]:
    """Compare counts from several simulations or thresholds, and write convergence.png and mass_range.png.

    Args:
        directories: Output directories of `count`, with stellar-mass cuts and one mass definition.
        out: The output directory. With None, nothing is written.
        sigma_8: The simulations' σ8. If it is given, they are compared with the emulator too.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        For each directory, its totals in haloes above 5e13 M☉, and any ratio to the emulator's.
    """
    output = Output(out, ["convergence.png", "mass_range.png"], overwrite, quiet)
    runs = [CountRun.load(directory) for directory in directories]
    if len(definitions := {run.mass_def for run in runs}) != 1:
        raise InputError(f"the runs have mass definitions {sorted(definitions)}: give runs with one --mass-def")
    if sigma_8 is not None and not 0.1 <= sigma_8 <= 3:
        raise InputError(f"sigma_8 is {sigma_8:g}: give a number from 0.1 to 3")
    rows = [run.summarise(sigma_8) for run in runs]
    output.console.print(f"In haloes above {MIN_POWER_LAW_MASS:g} M☉:")
    for row in rows:
        line = "  {label}: {satellites:,} satellites above {threshold:g} M☉ in {haloes:,} haloes"
        line += ", {ratio_to_emulator:.2f} ± {poisson_error:.2f} times the emulator" * ("poisson_error" in row)
        output.console.print(line.format(**row), markup=False)
    files: dict[str, Any] = {"convergence.png": lambda: plot_convergence(runs)}
    if any(run.faint_factor for run in runs):
        files["mass_range.png"] = lambda: plot_mass_range(runs, sigma_8)
    output.write({"runs": rows, "sigma_8": sigma_8}, files)
    return rows


@define_command("abundance fit")
def fit(
    counts: Any,
    out: str | Path | None = None,
    *,
    h: float | None = None,
    units: Units = "msun/h",
    columns: Mapping[str, str] | None = None,
    method: Literal["nuts", "ml"] = "nuts",
    min_satellites: int = 0,
    rescale: bool = False,
    max_scatter: float = 1.0,
    sampler: Sampler | None = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> tuple[AbundanceFit, Posterior | None]:
    """Fit A, β and σ, and write relation.png and, if it samples, posterior.h5 and corner.png.

    Args:
        counts: A `HaloCounts`, or a table in any form that `read_counts` accepts.
        out: The output directory. With None, nothing is written.
        h: H₀ / (100 km/s/Mpc). It is required for masses in M☉/h.
        units: The unit of the masses, "msun/h" or "msun".
        columns: The name of the column for each role, where it is not recognised.
        method: "nuts" to maximise the likelihood and then sample the posterior, or "ml" only to maximise it.
        min_satellites: If positive, the argument of `HaloCounts.apply_mass_cut`.
        rescale: Also report 31 A, which takes the stellar-mass threshold from 2e11 to 1e10 M☉.
        max_scatter: The upper limit of the prior on σ, at most 2.
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The maximum-likelihood fit, and the posterior or None.
    """
    validate_names([method], ("nuts", "ml"), "method")
    output = Output(out, ["posterior.h5", "relation.png", "corner.png"], overwrite, quiet)
    haloes = counts if isinstance(counts, HaloCounts) else read_counts(counts, h=h, units=units, columns=columns)
    haloes = haloes.apply_mass_cut(min_satellites) if min_satellites else haloes
    best = fit_abundance(haloes)
    output.console.print(f"{len(haloes):,} haloes with {haloes.count.sum():,} satellites. Maximum likelihood:\n{best}")
    summary: dict[str, Any] = {"sample": haloes.summary(), "maximum_likelihood": dataclasses.asdict(best)}
    if rescale:
        summary["rescaled_amplitude"] = FAINT_SATELLITE_RATIO * best.amplitude
        output.console.print(f"  A = {summary['rescaled_amplitude']:.4g} for stellar masses above 1e10 M☉")
    files: dict[str, Any] = {"relation.png": lambda: plot_counts(haloes, best)}
    if method == "ml":
        output.write(summary, files)
        return best, None
    if best.scatter_interval[1] > max_scatter:
        message = (
            f"the likelihood extends beyond max_scatter = {max_scatter:g}: raise --max-scatter, up to {MAX_SCATTER:g}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    with show_progress(output.console) as report:
        posterior = sample_abundance(haloes, max_scatter=max_scatter, sampler=sampler, seed=seed, report=report)
    output.print_posterior(posterior)
    files = {"posterior.h5": posterior, **files, "corner.png": lambda: plot_corner(posterior, OUTPUTS)}
    output.write(posterior.summary() | summary, files)
    return best, posterior


@define_command("abundance power-law")
def power_law(
    table: Any = None,
    out: str | Path | None = None,
    *,
    mass_def: str = "200c",
    columns: Mapping[str, str] | None = None,
    sampler: Sampler | None = None,
    seed: int = 0,
    overwrite: bool = False,
    quiet: bool = False,
) -> Posterior:
    """Fit A, β and σ as power laws in cosmology, and write posterior.h5, power_law.png and corner.png.

    Args:
        table: A row for each snapshot, in any form that `jaxsat.emulator.read_snapshots` accepts. The default is
            Magneticum's.
        out: The output directory. With None, nothing is written.
        mass_def: The definition of halo mass, which selects the rows if the table has a `mass_def` column.
        columns: The name of the column for each role, where it is not recognised.
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        overwrite: Whether to replace an earlier result in `out`.
        quiet: Print nothing.

    Returns:
        The result of `fit_power_law`.
    """
    output = Output(out, ["posterior.h5", "power_law.png", "corner.png"], overwrite, quiet)
    snapshots = read_snapshots(table, mass_def, columns)
    with show_progress(output.console) as report:
        posterior = fit_power_law(snapshots, sampler=sampler, seed=seed, report=report)
    output.print_posterior(posterior)
    figures = {
        "power_law.png": lambda: plot_power_law(snapshots, posterior),
        "corner.png": lambda: plot_power_law_corner(posterior),
    }
    output.write(posterior.summary(), {"posterior.h5": posterior, **figures})
    return posterior
