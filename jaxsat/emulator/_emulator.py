"""The emulator: A, β and σ of the satellite-mass relation as functions of cosmology and redshift."""

import functools
import itertools
import warnings
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology
from jaxsat.emulator._default_recipe import DefaultSurface
from jaxsat.emulator._paper_recipe import PaperSurface
from jaxsat.emulator._snapshots import PIVOT_SCALE_FACTOR, WMAP7, Snapshots, compute_ln_inputs
from jaxsat.emulator._training import DROPPABLE_INPUTS
from jaxsat.errors import InputError
from jaxsat.galaxies import SatelliteRelation
from jaxsat.numerics import Real, kernel
from jaxsat.settings import validate_names

RECIPES = {"default": DefaultSurface, "paper": PaperSurface}
MIN_SIMULATIONS = 4
# The baryon fraction is checked too: simulations seldom fill the corners of the plane of Ωm and Ωb.
_CHECKED_NAMES = ("omega_m", "omega_b", "sigma_8", "h", "z", "omega_b / omega_m")
_RANGE_TOLERANCE = 1e-5


class ExtrapolationWarning(UserWarning):
    """An emulator was evaluated outside the range of its training simulations."""


class Prediction(SatelliteRelation):
    """An emulator's satellite-mass relation, ⟨N_s⟩ = A (M / 5e14 M☉)^β, with its errors.

    Every field but `h` has the broadcast shape of the cosmology and the redshift. An error divided by its parameter is
    the error of that parameter's logarithm.

    Attributes:
        amplitude: A, the mean number of satellites at 5e14 M☉.
        slope: β.
        scatter: σ, the fractional Gaussian scatter of the Poisson rate.
        h: The cosmology's H₀ / (100 km/s/Mpc), which converts the pivot mass to M☉/h.
        amplitude_error: The standard deviation of A in a new simulation about this prediction.
        slope_error: The same for β.
        scatter_error: The same for σ.
        extrapolated: Whether the point lies outside the training range.
    """

    amplitude_error: Array
    slope_error: Array
    scatter_error: Array
    extrapolated: Array


class Emulator(eqx.Module):
    """A trained emulator, from `load_emulator` or `train_emulator`. Call it as `emulator(cosmo, z)`.

    It is a pytree, and works under `jax.jit`, `jax.vmap` and `jax.grad`.

    Attributes:
        surface: The trained arrays of its recipe.
        limits: The lower and upper limits of `training_range` as ln(parameter / pivot), with shape (2, 6).
        mass_def: The definition of halo mass and radius in its training table.
    """

    surface: DefaultSurface | PaperSurface
    limits: Real
    mass_def: str = eqx.field(static=True)

    def __call__(self, cosmo: Cosmology, z: Real) -> Prediction:
        """Predict A, β and σ. Outside the training range this gives an `ExtrapolationWarning`, except under `jit`.

        Args:
            cosmo: A ΛCDM cosmology without massive neutrinos. Its fields broadcast with `z`.
            z: The redshift.

        Returns:
            The relation with its errors. Compiled code should read its `extrapolated`.
        """
        prediction, is_outside = _predict(self, cosmo, z)
        if not isinstance(is_outside, jax.core.Tracer) and np.asarray(is_outside).any():
            ranges = itertools.compress(self.training_range.items(), is_outside)
            spans = ", ".join(f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in ranges)
            message = f"the emulator extrapolates outside its training range ({spans}): its errors are untested there"
            warnings.warn(message, ExtrapolationWarning, stacklevel=2)
        return prediction

    @property
    def recipe(self) -> str:
        """The name of its recipe: "default" or "paper"."""
        return next(name for name, surface in RECIPES.items() if isinstance(self.surface, surface))

    @property
    def training_range(self) -> dict[str, tuple[float, float]]:
        """The minimum and maximum of Ωm, Ωb, σ8, h, z and Ωb/Ωm in the training table, by name."""
        pivots = [*WMAP7.values(), PIVOT_SCALE_FACTOR, WMAP7["omega_b"] / WMAP7["omega_m"]]
        values = np.exp(np.asarray(self.limits, float)) * pivots
        values[:, 4] = 1 / values[::-1, 4] - 1
        return {
            name: (low, high)
            for name, (low, high) in zip(_CHECKED_NAMES, (values.round(6) + 0).T.tolist(), strict=True)
        }


def train_emulator(
    snapshots: Snapshots,
    mass_def: str = "200c",
    *,
    recipe: str = "default",
    drop: str | None = None,
    hyperparameters: tuple[float, float] | None = None,
) -> Emulator:
    """Train an emulator. This runs in float64, whatever JAX's setting is.

    Args:
        snapshots: The training table, with at least four cosmologies.
        mass_def: The definition of halo mass in that table, which the emulator records.
        recipe: "default", or "paper" for that of Ragagnin et al. (2023).
        drop: An input to ignore: "sigma_8", "h", or "omega_b", in which case Ωb/Ωm replaces Ωb and Ωm.
        hyperparameters: Fixed values of the kernel's variance K₀ and length l, for the paper's recipe. By default they
            are fitted.

    Returns:
        The emulator.
    """
    validate_names([recipe], RECIPES, "recipe")
    validate_names([] if drop is None else [drop], DROPPABLE_INPUTS, "input to drop")
    if hyperparameters is not None and (recipe != "paper" or len(hyperparameters) != 2 or min(hyperparameters) <= 0):
        raise InputError(f'hyperparameters = {hyperparameters}: give positive (K₀, l), and only with recipe="paper"')
    if (count := snapshots.simulation_count) < MIN_SIMULATIONS:
        raise InputError(f"the snapshots come from {count} cosmologies: give at least {MIN_SIMULATIONS}")
    with jax.enable_x64(True):
        surface = (
            PaperSurface.train(snapshots, drop, hyperparameters)
            if recipe == "paper"
            else DefaultSurface.train(snapshots, drop)
        )
        checked = np.array(_append_baryon_fraction(snapshots.ln_inputs.T))
    return jax.device_put(Emulator(surface, np.stack([checked.min(1), checked.max(1)]), mass_def))


def _append_baryon_fraction(ln_inputs: Any) -> list[Any]:
    """The rows of `_CHECKED_NAMES`."""
    return [*ln_inputs, ln_inputs[1] - ln_inputs[0]]


@kernel
def _predict(emulator: Emulator, cosmo: Cosmology, z: Real) -> tuple[Prediction, Array]:
    """The prediction, and whether each of `_CHECKED_NAMES` is out of range at any point."""
    x = compute_ln_inputs(cosmo, z)
    shape = x.shape[1:]
    ln_values, ln_errors = emulator.surface(x.reshape(len(x), -1))
    values = [jnp.exp(row).reshape(shape) for row in ln_values]
    errors = [value * ln_error.reshape(shape) for value, ln_error in zip(values, ln_errors, strict=True)]
    is_outside = [
        (row < low - _RANGE_TOLERANCE) | (row > high + _RANGE_TOLERANCE)
        for row, low, high in zip(_append_baryon_fraction(x), *jnp.asarray(emulator.limits), strict=True)
    ]
    fields = [*values, jnp.asarray(cosmo.h), *errors, functools.reduce(jnp.logical_or, is_outside)]
    return Prediction(*fields), jnp.array([row.any() for row in is_outside])
