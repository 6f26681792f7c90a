"""The physical model: its components, their parameters and their default priors."""

from jaxsat.model._colours import RedFractions
from jaxsat.model._components import Kinematics, Misfit, Selection, Splashback
from jaxsat.model._defaults import DEFAULT_PRIORS, LABELS, MISFIT_PARAMETERS, NUISANCE_PARAMETERS
from jaxsat.model._interlopers import InterloperModel, Interlopers
from jaxsat.model._k_correction import KCorrection, LinearEvolution
from jaxsat.model._model import Ingredients, Model, build_model, fiducial_parameters, physical_parameters
from jaxsat.model._presets import BASILISK_IV_OMISSIONS, PRESETS, Preset
from jaxsat.parameters import declare_parameter

__all__ = [
    "BASILISK_IV_OMISSIONS",
    "DEFAULT_PRIORS",
    "LABELS",
    "MISFIT_PARAMETERS",
    "NUISANCE_PARAMETERS",
    "PRESETS",
    "Ingredients",
    "InterloperModel",
    "Interlopers",
    "KCorrection",
    "Kinematics",
    "LinearEvolution",
    "Misfit",
    "Model",
    "Preset",
    "RedFractions",
    "Selection",
    "Splashback",
    "build_model",
    "declare_parameter",
    "fiducial_parameters",
    "physical_parameters",
]
