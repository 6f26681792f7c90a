"""The `jaxsat groups` command, as a Python call."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from astropy.table import Table
from rich.console import Console

from jaxsat.cosmology import Cosmology
from jaxsat.groups._catalog import read_groups
from jaxsat.groups._fit import fit_groups
from jaxsat.groups._posterior import GroupPosterior, tabulate_groups, tabulate_members
from jaxsat.groups._priors import complete_priors
from jaxsat.groups._settings import GroupSelection, GroupSettings
from jaxsat.groups.plots import plot_masses, plot_parameters, plot_phase_space
from jaxsat.inference import Prior, read_priors, resolve_prior
from jaxsat.output import Output, create_table, define_command, show_progress
from jaxsat.sampling import describe_distribution, get_versions

_FILE_NAMES = ("groups.csv", "members.csv", "draws.h5", "phase_space.png", "parameters.png", "masses.png")
_FLAG_MESSAGES = {
    "not_converged": "the sampler stopped at --max-draws",
    "mass_at_prior_limit": "the prior on log_m limits the mass",
    "wide_aperture": "the galaxies extend beyond twice the halo's radius, where equilibrium fails, so lower --r-max",
}


@define_command("groups")
def fit(
    galaxies: Any,
    out: str | Path | None = None,
    *,
    centres: Any = None,
    redshift: float | None = None,
    columns: Mapping[str, str] | None = None,
    selection: GroupSelection | None = None,
    settings: GroupSettings | None = None,
    priors: Mapping[str, Prior] | str | Path | None = None,
    cosmo: Cosmology | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> list[GroupPosterior]:
    """Run `read_groups` and `fit_groups`, print the result, and write the tables and figures.

    Args:
        galaxies: The table of galaxies.
        out: The output directory. Without it, nothing is written.
        centres: The table of the groups' centres.
        redshift: The redshift of each group that `centres` gives none.
        columns: A column's name in `galaxies`, by role.
        selection: The window in radius and velocity.
        settings: The model and the sampler.
        priors: Overrides of `GROUP_PRIORS`, or a TOML file of them.
        cosmo: The cosmology.
        overwrite: Whether to replace this command's earlier results in `out`.
        quiet: Whether to print nothing.

    Returns:
        A posterior for each group.
    """
    output = Output(out, _FILE_NAMES, overwrite, quiet)
    selection, settings, cosmo = selection or GroupSelection(), settings or GroupSettings(), cosmo or Cosmology()
    priors = read_priors(priors) if isinstance(priors, str | Path) else priors or {}
    groups = read_groups(galaxies, centres, selection=selection, redshift=redshift, columns=columns, cosmo=cosmo)
    with show_progress(output.console) as report:
        posteriors = fit_groups(groups, priors, settings=settings, cosmo=cosmo, report=report)
    richest = max(posteriors, key=lambda posterior: posterior.membership.sum())
    flag_counts = Counter(flag for posterior in posteriors for flag in posterior.flags)
    _print_result(output.console, richest, len(posteriors), flag_counts, float(cosmo.h))
    resolved = {name: resolve_prior(name, x) for name, x in complete_priors(priors, settings.anisotropy).items()}
    summary = {
        "group_count": len(groups),
        "galaxy_count": sum(map(len, groups)),
        "converged": "not_converged" not in flag_counts,
        "flag_counts": flag_counts,
        "richest_group": richest.group.id,
        "parameters": richest.summarise(),
        "priors": {name: x if isinstance(x, float) else describe_distribution(x) for name, x in resolved.items()},
        "selection": selection.model_dump(),
        "settings": settings.model_dump(),
        "cosmology": {name: float(x) for name, x in vars(cosmo).items() if x is not None and not callable(x)},
        "versions": get_versions(),
    }
    files: dict[str, Any] = {
        "groups.csv": _escape_formulas(tabulate_groups(posteriors)),
        "members.csv": _escape_formulas(tabulate_members(posteriors)),
        "draws.h5": partial(_write_draws, posteriors),
        "phase_space.png": partial(plot_phase_space, richest),
        "parameters.png": partial(plot_parameters, richest),
    }
    output.write(summary, files | ({"masses.png": partial(plot_masses, posteriors)} if len(groups) > 1 else {}))
    return posteriors


def _print_result(
    console: Console, richest: GroupPosterior, group_count: int, flag_counts: Mapping[str, int], h: float
) -> None:
    console.print(f"The richest of {group_count:,} groups: {richest.group}" if group_count > 1 else repr(richest.group))
    table, summary = create_table("parameter", "16%", "median", "84%"), richest.summarise()
    for name, row in summary.items():
        table.add_row(name, *(f"{row[key]:.3f}" for key in ("q16", "q50", "q84")))
    console.print(table, soft_wrap=False)
    mass, radius, mass_def = summary["log_m"], summary["r_vir"], richest.settings.mass_def
    console.print(
        f"Masses are in M☉/h and radii in Mpc/h. For h = {h:g}, log M{mass_def} = {mass['mean'] - np.log10(h):.2f} ± "
        f"{mass['sd']:.2f} in M☉, and r{mass_def} = {radius['mean'] / h:.2f} ± {radius['sd'] / h:.2f} Mpc."
    )
    console.print(f"The errors include a scatter of {richest.settings.mass_scatter:g} dex about the spherical model.")
    for flag, count in flag_counts.items():
        console.print(f"{count:,} of {group_count:,} groups have the flag {flag}: {_FLAG_MESSAGES[flag]}.")


def _escape_formulas(table: Table) -> Table:
    """Prefix an apostrophe to the group ids that a spreadsheet would evaluate."""
    if table["group"].dtype.kind == "U":
        table["group"] = [f"'{x}" if x.startswith(tuple("=+-@")) else x for x in table["group"]]
    return table


def _write_draws(posteriors: Sequence[GroupPosterior], path: Path) -> None:
    """A dataset for each parameter, with shape (group, draw), in the order of groups.csv."""
    with h5py.File(path, "w") as file:
        for name in posteriors[0].draws:
            file[name] = np.array([posterior.draws[name] for posterior in posteriors], np.float32)
