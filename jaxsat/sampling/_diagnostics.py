"""Convergence diagnostics (Vehtari et al. 2021), computed by ArviZ."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

_TAIL_QUANTILES = (0.05, 0.95)
_R_HAT_IF_UNDEFINED = 999.0


class Diagnostics(NamedTuple):
    """Convergence diagnostics, by parameter name.

    Args:
        ess: Each parameter's lower of the bulk and tail effective sample sizes.
        r_hat: Each parameter's rank-normalised split R-hat.
        divergences: The number of divergent draws.
    """

    ess: dict[str, float]  # the lower of the bulk and tail effective sample sizes
    r_hat: dict[str, float]  # rank-normalised, split and folded
    divergences: int

    @classmethod
    def of(cls, draws: Mapping[str, np.ndarray], diverging: np.ndarray) -> Self:
        """From draws, and divergence flags, of shape (chain, draw)."""
        values, arviz = np.stack(list(draws.values())), _import_arviz()
        with np.errstate(all="ignore"):
            ess = np.minimum(arviz.ess(values, method="bulk"), arviz.ess(values, method="tail", prob=_TAIL_QUANTILES))
            r_hat = arviz.rhat(values, method="rank")
        # For constant draws, ArviZ's ESS is their number, and R-hat is NaN.
        ess = np.where(np.ptp(values, (1, 2)) > 0, np.nan_to_num(ess), 0.0)
        r_hat = np.nan_to_num(r_hat, nan=_R_HAT_IF_UNDEFINED, posinf=_R_HAT_IF_UNDEFINED)
        ess, r_hat = (dict(zip(draws, x.tolist(), strict=True)) for x in (ess, r_hat))
        return cls(ess, r_hat, int(diverging.sum()))

    @property
    def worst_ess(self) -> float:
        return min(self.ess.values())

    @property
    def worst_r_hat(self) -> float:
        return max(self.r_hat.values())

    def faults(self, ess: float, r_hat: float) -> list[str]:
        """A message for each of these targets that is not met. Empty if the chains have converged."""
        faults = [f"{self.divergences} divergences"] if self.divergences else []
        if self.worst_ess < ess:
            faults.append(f"ESS {self.worst_ess:.0f} < {ess:g} for {min(self.ess, key=self.ess.__getitem__)}")
        if self.worst_r_hat > r_hat:
            faults.append(f"r_hat {self.worst_r_hat:.3f} > {r_hat:g} for {max(self.r_hat, key=self.r_hat.__getitem__)}")
        return faults


def compute_mean_ess(values: np.ndarray) -> float:
    """The effective sample size of the mean of `values`, of shape (chain, draw)."""
    return float(_import_arviz().ess(values, method="mean"))


def compute_pareto_k(weights: np.ndarray) -> float:
    """The shape of the importance weights' upper tail (Vehtari et al. 2024). 0 if they are too uniform to have one."""
    if weights.max() <= 1.001 * np.quantile(weights, 0.75):
        return 0.0
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        k = _import_arviz().pareto_khat(weights, r_eff=1.0, tail="right")
    return float(np.nan_to_num(k, nan=0.0, posinf=999.0))


def _import_arviz() -> Any:
    """On first use, because it imports xarray and pandas where they are installed."""
    from arviz_stats.base import array_stats

    return array_stats
