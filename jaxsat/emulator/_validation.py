"""Cross-validation of an emulator (Ragagnin et al. 2023, §4.3)."""

from typing import NamedTuple

import jax
import numpy as np

from jaxsat.emulator._emulator import MIN_SIMULATIONS, train_emulator
from jaxsat.emulator._snapshots import OUTPUTS, Snapshots
from jaxsat.errors import InputError
from jaxsat.settings import validate_names

FOLD_TYPES = ("cosmology", "snapshot")
MAX_VALIDATION_SNAPSHOTS = 250


class Residuals(NamedTuple):
    """The result of `cross_validate`. The columns are A, β and σ.

    Attributes:
        residual: ln(left-out value / prediction), with shape (snapshot, 3).
        error: The emulator's standard deviation for that, with the same shape.
    """

    residual: np.ndarray
    error: np.ndarray

    def summary(self) -> dict[str, dict[str, float]]:
        """For each output by name: "rms" of the residual, and "pull_rms" of the residual over its error."""
        pull = self.residual / np.maximum(self.error, 1e-12)
        rms, pull_rms = (np.sqrt(np.mean(x**2, 0)).tolist() for x in (self.residual, pull))
        return {name: {"rms": rms[i], "pull_rms": pull_rms[i]} for i, name in enumerate(OUTPUTS)}


def cross_validate(
    snapshots: Snapshots, leave_out: str = "cosmology", *, recipe: str = "default", drop: str | None = None
) -> Residuals:
    """Leave out each cosmology or each snapshot in turn, train on the rest, and predict the rows left out.

    Args:
        snapshots: A table of at most 250 snapshots, with at least five cosmologies.
        leave_out: "cosmology" or "snapshot". The second is optimistic, because its simulation stays in the training
            set.
        recipe: "default", "paper", or "mean" for a baseline that predicts the mean logarithm of the other rows, with
            their standard deviation as its error.
        drop: An input to ignore, as in `train_emulator`.

    Returns:
        The residuals of all the snapshots.
    """
    validate_names([leave_out], FOLD_TYPES, "leave_out value")
    if len(snapshots) > MAX_VALIDATION_SNAPSHOTS or snapshots.simulation_count <= MIN_SIMULATIONS:
        raise InputError(
            f"there are {len(snapshots)} snapshots of {snapshots.simulation_count} cosmologies: validation takes "
            f"up to {MAX_VALIDATION_SNAPSHOTS} snapshots, of {MIN_SIMULATIONS + 1} or more cosmologies"
        )
    fold = snapshots.simulation_index if leave_out == "cosmology" else np.arange(len(snapshots))
    measured = np.log(snapshots.outputs)
    predicted, error = np.empty_like(measured), np.empty_like(measured)
    with jax.enable_x64(True):
        for is_left_out in fold == np.unique(fold)[:, None]:
            if recipe == "mean":
                predicted[is_left_out], error[is_left_out] = (
                    measured[~is_left_out].mean(0),
                    measured[~is_left_out].std(0, ddof=1),
                )
            else:
                surface = train_emulator(snapshots[~is_left_out], recipe=recipe, drop=drop).surface
                results = _evaluate_surface(surface, snapshots.ln_inputs.T)
                predicted[is_left_out], error[is_left_out] = (np.asarray(x).T[is_left_out] for x in results)
    return Residuals(measured - predicted, error)


_evaluate_surface = jax.jit(lambda surface, x: surface(x))
