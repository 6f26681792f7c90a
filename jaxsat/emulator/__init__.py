"""A Gaussian-process emulator of the satellite-mass relation. Its commands are in `pipeline`."""

from jaxsat.emulator._emulator import RECIPES, Emulator, ExtrapolationWarning, Prediction, train_emulator
from jaxsat.emulator._paper_recipe import RELEASED_HYPERPARAMETERS
from jaxsat.emulator._reading import read_snapshots
from jaxsat.emulator._snapshots import INPUTS, OUTPUTS, WMAP7, Snapshots, compute_ln_inputs
from jaxsat.emulator._storage import load_emulator, save_emulator
from jaxsat.emulator._validation import Residuals, cross_validate

__all__ = [
    "INPUTS",
    "OUTPUTS",
    "RECIPES",
    "RELEASED_HYPERPARAMETERS",
    "WMAP7",
    "Emulator",
    "ExtrapolationWarning",
    "Prediction",
    "Residuals",
    "Snapshots",
    "compute_ln_inputs",
    "cross_validate",
    "load_emulator",
    "read_snapshots",
    "save_emulator",
    "train_emulator",
]
