"""The likelihood of the galaxies' colours, given their luminosities, positions and velocities."""

from collections.abc import Mapping

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.likelihoods._pointwise import Pointwise
from jaxsat.likelihoods.tables._mixture import COMPONENTS
from jaxsat.model import Model, RedFractions
from jaxsat.numerics import Real
from jaxsat.survey import Sample

_MASS_STEP = 0.2
# Primaries without secondaries are grouped into cells of this width in log L and in redshift.
_CELL_WIDTHS = (0.01, 0.02)
_IS_CENTRAL = np.array([component.host == "central" for component in COMPONENTS])[:, None, None]


class ColourLikelihood(eqx.Module):
    """ln P(colours | the rest of the sample), from the parameters of `RedFractions` by name. Needs float64.

    Each primary's halo mass, whether it is the central, and each secondary's membership are marginalised over their
    posterior under `model`. A sign is 1 for a red galaxy, −1 for a blue one, and 0 for one without a colour.

    Args:
        sample: The primaries and secondaries.
        model: The model at its fitted parameters.
        primary_sign: With shape (primary,).
        secondary_sign: With shape (secondary,).
        secondary_log_l: With shape (secondary,).
        fractions: The form of the red fractions.
    """

    fractions: RedFractions
    log_m: np.ndarray
    # Over primaries with secondaries, and then over the cells of those without.
    primary_log_l: np.ndarray
    primary_sign: np.ndarray
    primary_count: np.ndarray
    weights: np.ndarray  # (component, primary, mass)
    absent: np.ndarray
    # Over secondaries.
    host: np.ndarray
    secondary_log_l: np.ndarray
    secondary_sign: np.ndarray
    member: np.ndarray  # (component, secondary, mass)
    central: np.ndarray

    def __init__(
        self,
        sample: Sample,
        model: Model,
        primary_sign: np.ndarray,
        secondary_sign: np.ndarray,
        secondary_log_l: np.ndarray,
        fractions: RedFractions,
    ) -> None:
        self.fractions, self.secondary_sign, self.secondary_log_l = fractions, secondary_sign, secondary_log_l
        primaries, is_empty = sample.primaries, sample.multiplicity == 0
        cells = np.floor(np.c_[primaries.log_l, primaries.redshift] / _CELL_WIDTHS)
        keys = np.c_[np.where(is_empty, -1, np.arange(len(is_empty))), cells, primary_sign]
        _, group, self.primary_count = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        self.primary_log_l, self.primary_sign = (
            np.bincount(group, x) / self.primary_count for x in (primaries.log_l, primary_sign)
        )
        self.log_m, states = Pointwise(sample, _MASS_STEP).compute_states(model)
        self.host, self.member, self.central = group[sample.secondaries.host], states.member, states.central
        # Without a secondary, `absent` multiplies the weight as it stands, and so can be averaged with it.
        is_empty = is_empty[:, None]
        columns = states.weights * np.where(is_empty, states.absent, 1), np.where(is_empty, 1, states.absent)
        totals = np.zeros((len(self.primary_count), 2, len(COMPONENTS), len(self.log_m)))
        np.add.at(totals, group, np.moveaxis(np.array(columns), 2, 0))
        self.weights, self.absent = np.moveaxis(totals, 0, 2) / self.primary_count[:, None]

    @jax.numpy_rank_promotion("allow")
    def __call__(self, parameters: Mapping[str, Real]) -> Array:
        fractions = self.update_fractions(parameters)
        log_l, sign = self.secondary_log_l[:, None], self.secondary_sign[:, None]
        host_sign = self.primary_sign[self.host, None]
        interloper = _select_colour(fractions.compute_interloper_fraction(log_l, host_sign), sign)
        satellite = _select_colour(fractions.compute_satellite_fraction(log_l, self.log_m, host_sign), sign)
        central = _select_colour(fractions.compute_central_fraction(log_l, self.log_m), sign)
        # Relative to the interlopers' probability, so that the product over a large group stays within range.
        ratio = 1 + self.member * (satellite / interloper - 1)

        def sum_secondaries(values: Array) -> Array:
            return jax.vmap(lambda x: jax.ops.segment_sum(x, self.host, len(self.primary_count)))(values)

        log_l, sign = self.primary_log_l[:, None], self.primary_sign[:, None]
        primary = jnp.where(
            _IS_CENTRAL,
            fractions.compute_central_fraction(log_l, self.log_m),
            fractions.compute_satellite_fraction(log_l, self.log_m),
        )
        terms = self.weights * _select_colour(primary, sign)
        terms *= jnp.exp(sum_secondaries(jnp.log(ratio)))
        terms *= self.absent + sum_secondaries(self.central * central / (interloper * ratio))
        return self.primary_count @ jnp.log(terms.sum((0, 2))) + jnp.log(interloper).sum()

    def update_fractions(self, parameters: Mapping[str, Real]) -> RedFractions:
        """The red fractions at these parameters."""
        return eqx.tree_at(lambda x: [getattr(x, name) for name in parameters], self.fractions, [*parameters.values()])


def _select_colour(red_fraction: Array, sign: np.ndarray) -> Array:
    """The probability of the observed colour, and 1/2 where there is none."""
    return 0.5 + sign * (red_fraction - 0.5)
