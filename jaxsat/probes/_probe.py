"""What the likelihoods of other data share."""

import abc
import copy
import hashlib
import json
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology
from jaxsat.inference import Prior

type Parameters = Mapping[str, Any]

_COSMOLOGY_NAMES = ("omega_m", "omega_b", "h", "n_s", "sigma_8", "a_s", "w0", "wa", "m_nu")


class Probe(abc.ABC):
    """The likelihood of a data set other than the survey: a differentiable function of the dict of parameters.

    An instance can be a value of `extra_likelihoods` in `jaxsat.fit`, or the argument of `sample_log_likelihood`.
    """

    kind: ClassVar[str]

    def __call__(self, parameters: Parameters) -> Array:
        """Return ln L, a normalised log density of the data, from scalar parameters by name."""
        # JAX remembers the dtype that it gave an array object, so each call gets new views, for float32 or float64.
        probe = copy.copy(self)
        vars(probe).update({name: x.view() for name, x in vars(self).items() if isinstance(x, np.ndarray)})
        return probe.compute_ln_likelihood(parameters)

    @abc.abstractmethod
    def compute_ln_likelihood(self, parameters: Parameters) -> Array:
        """The implementation of a call."""

    @abc.abstractmethod
    def list_inputs(self) -> list[Any]:
        """Return the arrays and JSON values that determine ln L."""

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors of the parameters that a fit must vary because of this probe, in the form of a priors file."""
        return {}

    @property
    def label(self) -> str:
        """The kind of probe and a digest of its inputs, by which a checkpoint detects changed data."""
        text = json.dumps(self.list_inputs(), default=lambda array: np.asarray(array, np.float32).tolist())
        return f"{self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def build_cosmology(parameters: Parameters) -> Cosmology:
    """The cosmology in `parameters`, with defaults for those that are absent. `a_s` takes precedence over `sigma_8`."""
    values: dict[str, Any] = {name: parameters.get(name) for name in _COSMOLOGY_NAMES if name in parameters}
    values["sigma_8"] = None if "a_s" in values else values.get("sigma_8", Cosmology().sigma_8)
    return Cosmology(**values)
