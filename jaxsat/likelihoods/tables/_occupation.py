"""Which haloes host a primary of given (L, z), and how many fainter galaxies the survey sees in them."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc

from jaxsat.galaxies import BRIGHTEST_SATELLITE, central_luminosity, central_scatter, ln_central_clf, ln_satellite_clf
from jaxsat.likelihoods.tables._grids import Axis, PrimaryGrid
from jaxsat.model import Model
from jaxsat.numerics import chebyshev_weights, check_range, gauss_legendre

_PANEL_WIDTH = 0.25
_PANEL_NODES = 7
_REDSHIFT_NODES = 4
_TINY = 1e-200


class OccupationTables(eqx.Module):
    log_l: np.ndarray
    log_l_min: np.ndarray
    z: np.ndarray
    primary_z: np.ndarray
    to_primary_redshifts: np.ndarray
    satellite_log_l: np.ndarray
    over_visible: np.ndarray
    over_brighter: np.ndarray
    overlooked: np.ndarray

    def __init__(self, grid: PrimaryGrid, overlooked: float) -> None:
        self.overlooked = np.asarray(overlooked)
        self.log_l, self.log_l_min = grid.log_l[..., None], grid.log_l_min[..., None]
        self.primary_z = grid.z[..., None]
        redshift = Axis(*grid.survey.redshift_range, _REDSHIFT_NODES)
        self.z, self.to_primary_redshifts = redshift.nodes[:, None], redshift.weights(grid.z)
        # Every integral of the satellite CLF is a fixed sum over one set of luminosities.
        edges = np.arange(BRIGHTEST_SATELLITE, grid.log_l_min.min() - _PANEL_WIDTH, -_PANEL_WIDTH)[::-1]
        self.satellite_log_l = Axis(edges[:-1], edges[1:], _PANEL_NODES).nodes.reshape(-1, 1)
        self.over_brighter = _compute_tail_weights(grid.log_l, edges)
        self.over_visible = _compute_tail_weights(grid.log_l_min, edges) - self.over_brighter

    def __call__(self, model: Model, log_m: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        """ln dn/dM of each kind of primary, and the halo's visible galaxies, over (panel, L, z, mass).

        A satellite is the primary if the central is fainter or is overlooked. "central" counts the chance that it is
        then both fainter and above the flux limit.
        """
        # With an axis of redshift nodes in front, if the CLF evolves.
        satellites = jnp.exp(
            ln_satellite_clf(self.satellite_log_l, log_m, model.apparent_clf.evolve(self.z[..., None]))
        )
        clf = model.apparent_clf.evolve(self.primary_z)

        def integrate_satellites(weights: np.ndarray) -> Array:
            if satellites.ndim == 2:
                return weights @ satellites
            return jnp.sum(jnp.tensordot(weights, satellites, (-1, 1)) * self.to_primary_redshifts[..., None], -2)

        ln_haloes = self.to_primary_redshifts @ jnp.log(model.mass_function(log_m, self.z, model.cosmo) + _TINY)
        offset = model.k_correction.compute_log_l_offset(self.primary_z)
        log_l, log_l_min = self.log_l - offset, self.log_l_min - offset
        # The offset is a few hundredths of a dex, so the midpoint rule gives the satellites that it moves past a limit.
        past_primary, past_limit = (
            offset * jnp.exp(ln_satellite_clf(x + offset / 2, log_m, clf)) for x in (log_l, log_l_min)
        )
        veto_probability = (1 - self.overlooked) ** check_range(
            model.selection.overlooked_boost, 0, np.inf, "overlooked_boost"
        )
        ln_none_brighter = ln_haloes - veto_probability * (integrate_satellites(self.over_brighter) + past_primary)
        median, steepness = central_luminosity(log_m, clf), 0.5**0.5 / central_scatter(log_m, clf)
        fainter, below_limit = (erfc((median - limit) * steepness) / 2 for limit in (log_l, log_l_min))
        no_veto = fainter + (1 - veto_probability) * (1 - fainter) + 1e-100
        ln_hosts = {
            "central": ln_none_brighter + ln_central_clf(log_l, log_m, clf),
            "satellite": ln_none_brighter + ln_satellite_clf(log_l, log_m, clf) + jnp.log(no_veto),
        }
        visible = integrate_satellites(self.over_visible) + past_limit - past_primary
        return ln_hosts, {"satellites": visible, "central": (fainter - below_limit) * (1 / no_veto)}


def _compute_tail_weights(log_l: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Weights on the panels' nodes that integrate from log_l up to the last edge."""
    nodes, weights = gauss_legendre(_PANEL_NODES)
    low, high = edges[:-1, None], edges[1:, None]
    start = np.clip(log_l[..., None, None], low, high)
    cardinal = chebyshev_weights(start + (high - start) * nodes, _PANEL_NODES, low, high)
    return ((high - start) * (weights @ cardinal)).reshape(*log_l.shape, -1)
