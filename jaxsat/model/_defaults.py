"""The default model's declarations, as tables by parameter name."""

from jaxsat.model._components import Misfit
from jaxsat.model._model import Model
from jaxsat.parameters import get_declarations

_MODEL = Model.of()

DEFAULT_PRIORS = _MODEL.default_priors
LABELS = _MODEL.labels
NUISANCE_PARAMETERS = _MODEL.nuisance_names
MISFIT_PARAMETERS = tuple(get_declarations(Misfit))
