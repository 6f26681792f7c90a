"""The posteriors of groups, and their tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from astropy.table import Table

from jaxsat.groups._group import Group
from jaxsat.groups._moments import MomentTable
from jaxsat.groups._settings import GroupSettings

_PERCENTILES = (16, 50, 84)


@dataclass(frozen=True, repr=False)
class GroupPosterior:
    """The result of `fit_groups` for one group.

    Args:
        group: The galaxies that were fitted.
        draws: Draws of equal weight, each with shape (draw,): `log_m` in M☉/h, `r_vir` in physical Mpc/h,
            `log_m_spherical` (the mass without `mass_scatter`), and the other parameters of `GroupLikelihood`.
        settings: The model and the sampler.
        membership: Each galaxy's posterior probability of not being an interloper, with shape (galaxy,).
        ess: The effective sample size of the importance weights.
        evaluation_count: The number of likelihood evaluations.
        flags: Any of "not_converged", "mass_at_prior_limit" and "wide_aperture" (docs/groups.md).
    """

    group: Group
    draws: dict[str, np.ndarray]
    settings: GroupSettings
    membership: np.ndarray
    ess: float
    evaluation_count: int
    flags: tuple[str, ...]

    def summarise(self) -> dict[str, dict[str, float]]:
        """The mean, sd, q16, q50 and q84 of each parameter."""
        return {
            name: {"mean": float(values.mean()), "sd": float(values.std(ddof=1))}
            | {
                f"q{level}": float(x)
                for level, x in zip(_PERCENTILES, np.percentile(values, _PERCENTILES), strict=True)
            }
            for name, values in self.draws.items()
        }

    def predict_dispersion(self, r_p: np.ndarray) -> np.ndarray:
        """The members' σ_los in km/s with shape (draw, radius), at the radii `r_p` in physical Mpc/h."""
        draws = {name: values[:, None] for name, values in self.draws.items()}
        r_vir = draws["r_vir"] * 10 ** ((draws["log_m_spherical"] - draws["log_m"]) / 3)
        halo = draws["log_m_spherical"], r_vir, draws["concentration"], draws["scale_ratio"], draws["beta"]
        with jax.enable_x64(True):
            table = MomentTable.build(self.settings.anisotropy)
            return np.asarray(table.interpolate(np.reshape(r_p, (1, -1)), *halo).sigma_los)

    def __repr__(self) -> str:
        table = Table([{"parameter": name, **row} for name, row in self.summarise().items()])
        for name in table.colnames[1:]:
            table[name].format = ".3f"
        flags = [f"Flags: {', '.join(self.flags)}"] if self.flags else []
        return "\n".join([repr(self.group), *flags, *table.pformat(max_lines=-1, max_width=-1)])


def tabulate_groups(posteriors: Sequence[GroupPosterior]) -> Table:
    """Summarise each group in one row.

    Args:
        posteriors: From `fit_groups`.

    Returns:
        The id, centre, redshift, `r_max`, numbers of galaxies and of expected members, the percentiles of each
        parameter as in `log_m_q16`, `log_m_q50` and `log_m_q84`, the effective sample size and the flags.
    """
    rows = []
    for posterior in posteriors:
        group = posterior.group
        row: dict[str, Any] = {"group": group.id} | dict(zip(("ra", "dec"), group.centre or (), strict=False))
        row |= {"redshift": group.redshift, "r_max": group.r_max, "galaxy_count": len(group)}
        row["member_count"] = posterior.membership.sum()
        for name, statistics in posterior.summarise().items():
            row |= {f"{name}_q{level}": statistics[f"q{level}"] for level in _PERCENTILES}
        rows.append(row | {"ess": round(posterior.ess), "flags": " ".join(posterior.flags)})
    return Table({name: [row[name] for row in rows] for name in rows[0]})


def tabulate_members(posteriors: Sequence[GroupPosterior]) -> Table:
    """List the fitted galaxies. One that lies in several groups' windows has a row for each.

    Args:
        posteriors: From `fit_groups`.

    Returns:
        `group`, the `row` in the user's table from 0, `radius` in physical Mpc/h, `velocity` in km/s and
        `member_probability`.
    """
    groups = [posterior.group for posterior in posteriors]
    table = Table({"group": [group.id for group in groups for _ in range(len(group))]})
    for name in ("row", "radius", "velocity"):
        table[name] = np.concatenate([getattr(group, name) for group in groups])
    table["member_probability"] = np.concatenate([posterior.membership for posterior in posteriors])
    return table
