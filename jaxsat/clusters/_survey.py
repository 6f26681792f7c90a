"""The volume of a cluster survey, and its bins in redshift and richness."""

from collections.abc import Sequence
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.clusters._windows import WAVENUMBERS, compute_box_window, compute_sky_window
from jaxsat.cosmology import FITTED_RANGE, Cosmology, comoving_distance, linear_power, volume_element
from jaxsat.errors import InputError
from jaxsat.halos import mass_function, overdensity
from jaxsat.numerics import chebyshev_nodes, chebyshev_weights, check_range, gauss_legendre, matmul

MAX_BINS = 30
_FULL_SKY = 4 * np.pi / np.radians(1) ** 2
_MAX_RICHNESS = 1e6
# Distances depend on Ωm alone, so the windows are interpolated between a few values of it.
_WINDOW_NODE_COUNT = 5
_LN_OMEGA_M = tuple(np.log(FITTED_RANGE["omega_m"]).tolist())

Edges = Sequence[float] | np.ndarray


class ClusterSurvey(eqx.Module):
    """The volume and the bins of a cluster survey. Build it with `box` or `sky`. A pytree.

    Attributes:
        richness_edges: Integer edges. A bin includes its lower edge and excludes its upper one.
        redshifts: The quadrature nodes, with shape (redshift bin, node).
        weights: The box's volume in (Mpc/h)³, or dz dΩ, at each node.
        windows: Weights on the linear power spectrum that give the sample covariance, with shape (Ωm node, redshift
            bin, redshift bin, wavenumber).
        z_edges: The redshift edges. For a box, both are its redshift.
        mass_def: The definition of halo mass, such as "vir", "200m" or "200c".
        model: The mass function, "despali16" or "tinker08".
        log_m_min: log₁₀ of the minimum halo mass in M☉/h.
        lensing_mass_def: The definition of the bins' mean masses. None means `mass_def`.
    """

    richness_edges: Array
    redshifts: Array
    weights: Array
    windows: Array
    z_edges: tuple[float, ...] = eqx.field(static=True)
    mass_def: str = eqx.field(static=True, default="vir")
    model: str = eqx.field(static=True, default="despali16")
    log_m_min: float = eqx.field(static=True, default=13.0)
    lensing_mass_def: str | None = eqx.field(static=True, default=None)

    @classmethod
    def box(cls, side: float, z: float, richness_edges: Edges, **options: Any) -> Self:
        """Describe a cubic volume at one redshift.

        Args:
            side: The comoving side in Mpc/h.
            z: The redshift, from 0 to 3.
            richness_edges: 2 to 31 increasing edges, of which the last may be infinite.
            **options: `mass_def`, `model`, `log_m_min` and `lensing_mass_def`, as the class describes them.

        Returns:
            The survey.
        """
        if not (20 <= side <= 2e4 and 0 <= z <= 3):
            raise InputError(f"the box has side {side:g} and z = {z:g}: give 20 to 20,000 Mpc/h, and z from 0 to 3")
        arrays = _round_richness_edges(richness_edges), [[z]], [[side**3]], compute_box_window(side)[None, None, None]
        return cls._build_checked(arrays, (float(z), float(z)), options)

    @classmethod
    def sky(cls, area: float | Edges, z_edges: Edges, richness_edges: Edges, **options: Any) -> Self:
        """Describe a light cone. Its sample covariance is that of one circular patch.

        Args:
            area: The area in deg², or one area for each redshift bin.
            z_edges: 2 to 31 increasing redshift edges, from 0 to 3.
            richness_edges: 2 to 31 increasing edges, of which the last may be infinite.
            **options: `mass_def`, `model`, `log_m_min` and `lensing_mass_def`, as the class describes them.

        Returns:
            The survey.
        """
        richness_edges, z_edges = _round_richness_edges(richness_edges), _check_edges(z_edges, "redshift", 0, 3)
        area, widths = np.ravel(area).astype(float), np.diff(z_edges)[:, None]
        if len(area) not in (1, len(widths)):
            raise InputError(
                f"there are {len(area)} areas and {len(widths)} redshift bins: give one area, or one for each bin"
            )
        if not np.all((area >= 1) & (area <= _FULL_SKY + 1)):
            raise InputError(
                f"the area is {area.tolist()}: give 1 to {_FULL_SKY:,.0f} deg², not steradians or a sky fraction"
            )
        solid_angle = np.broadcast_to(4 * np.pi * np.minimum(area / _FULL_SKY, 1), len(widths))
        nodes, weights = gauss_legendre(3 + int(widths.max() / 0.16))
        with jax.enable_x64(True):
            cosmologies = (Cosmology(x) for x in np.exp(chebyshev_nodes(_WINDOW_NODE_COUNT, *_LN_OMEGA_M)).tolist())
            windows = [compute_sky_window(solid_angle, np.asarray(comoving_distance(z_edges, x))) for x in cosmologies]
        arrays = richness_edges, z_edges[:-1, None] + widths * nodes, solid_angle[:, None] * widths * weights, windows
        return cls._build_checked(arrays, tuple(z_edges.tolist()), options)

    @classmethod
    def _build_checked(cls, arrays: tuple[Any, ...], z_edges: tuple[float, ...], options: dict[str, Any]) -> Self:
        edges, redshifts, weights, windows = (jnp.asarray(np.asarray(x, float)) for x in arrays)
        survey = cls(edges, redshifts, weights, windows, z_edges, **options)
        if not 10 <= survey.log_m_min <= 15:
            raise InputError(f"log_m_min is {survey.log_m_min:g}: give log₁₀ of a mass in M☉/h, from 10 to 15")
        try:
            jax.eval_shape(lambda: mass_function(14.0, 0.0, Cosmology(), survey.model, survey.mass_def))
            jax.eval_shape(lambda: overdensity(0.0, Cosmology(), survey.lensing_mass_def or survey.mass_def))
        except ValueError as error:
            raise InputError(str(error)) from None
        return survey

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of redshift bins and richness bins."""
        return len(self.redshifts), len(self.richness_edges) - 1

    def compute_volumes(self, cosmo: Cosmology) -> Array:
        """Compute the comoving volume that each of `redshifts` represents.

        Args:
            cosmo: The cosmology.

        Returns:
            Volumes in (Mpc/h)³, with shape (redshift bin, node).
        """
        is_box = self.z_edges[0] == self.z_edges[-1]
        return self.weights if is_box else self.weights * volume_element(self.redshifts, cosmo)

    def compute_density_covariance(self, cosmo: Cosmology) -> Array:
        """Compute σ², the covariance of the mean linear overdensity at z = 0 in the redshift bins' volumes.

        Args:
            cosmo: The cosmology.

        Returns:
            A matrix of shape (redshift bin, redshift bin).
        """
        ln_omega_m = jnp.log(check_range(cosmo.omega_m, *FITTED_RANGE["omega_m"], "omega_m"))
        variances = matmul(self.windows, linear_power(WAVENUMBERS, 0.0, cosmo))
        return matmul(variances.T, chebyshev_weights(ln_omega_m, len(self.windows), *_LN_OMEGA_M))


def _round_richness_edges(edges: Edges) -> np.ndarray:
    # Rounded first, so that a computed edge of 30.000000001 is 30.
    integer_edges = np.ceil(np.minimum(_check_edges(edges, "richness", 1, np.inf), _MAX_RICHNESS).round(6))
    if np.diff(integer_edges).min() == 0:
        raise InputError("a richness bin holds no integer: widen it")
    return integer_edges


def _check_edges(edges: Edges, name: str, low: float, high: float) -> np.ndarray:
    edges = np.asarray(edges, float)
    if not (edges.ndim == 1 and 2 <= len(edges) <= MAX_BINS + 1):
        raise InputError(f"there are {edges.size} {name} edges: give a list of 2 to {MAX_BINS + 1}")
    if not (np.all(np.diff(edges) > 0) and edges[0] >= low and edges[-1] <= high):
        raise InputError(f"the {name} edges are {edges.tolist()}: they must increase, from {low:g} to {high:g} at most")
    return edges
