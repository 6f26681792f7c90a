"""A jitted gradient of the satellite likelihood, and a stub of that likelihood which compiles in a second."""

import equinox as eqx
import jax

from jaxsat.likelihoods import fiducial_parameters
from jaxsat.model import Model

# The stub depends only on b_1 and b_2.
FIXED = {name: value for name, value in fiducial_parameters().items() if name not in ("b_1", "b_2")}

value_and_gradient = jax.jit(
    jax.value_and_grad(lambda parameters, likelihood: likelihood(parameters)),
    compiler_options={"xla_gpu_deterministic_ops": True},  # so that a GPU repeats a value to the last bit
)


class GaussianLikelihood(eqx.Module):
    model: Model
    centre: float = 0.0

    def terms(self, p):
        return {"satellites": -(((p["b_1"] - p["b_2"] - self.centre) / 0.1) ** 2), "luminosity_function": 0.0}


def stub_likelihood(patch, centre=0.0):
    """Replace the satellite likelihood by `GaussianLikelihood`, and skip the predictive checks and the figures."""
    likelihood = GaussianLikelihood(Model.of(), centre)
    patch.setattr("jaxsat.inference._sample.SatelliteLikelihood", lambda *_, **__: likelihood)
    patch.setattr("jaxsat.likelihoods.compare", lambda *_, **__: {})
    patch.setattr("jaxsat.pipeline._fit.fit_figures", lambda *_: {})
