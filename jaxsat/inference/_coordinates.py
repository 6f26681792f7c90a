"""Coordinates in which the posterior is close to Gaussian. The priors stay on the physical parameters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution, constraints, transforms

from jaxsat.constants import LN10
from jaxsat.cosmology import Cosmology, sigma_r
from jaxsat.galaxies import CLF, central_luminosity
from jaxsat.model import MISFIT_PARAMETERS, Misfit
from jaxsat.sampling import LogFactor, Parameterization

Parameters = Mapping[str, Any]
DERIVED_NAMES = ("s_8", "sigma_8_omega_m2")
_MAX_CUTOFF_TERM = 6.0


def derived_parameters(parameters: Parameters) -> dict[str, Any]:
    """S8, the combination that BASILISK IV measures best, and σ8 where `a_s` sets the amplitude.

    Args:
        parameters: The values by name, of any one shape.
    """
    derived = {}
    if "a_s" in parameters:
        cosmology = {name: parameters[name] for name in vars(Cosmology()) if name in parameters and name != "sigma_8"}
        derived["sigma_8"] = sigma_r(8.0, 0.0, Cosmology(**cosmology))
    sigma_8, matter = (dict(parameters) | derived)["sigma_8"], parameters["omega_m"] / 0.3
    return derived | {"s_8": sigma_8 * matter**0.5, "sigma_8_omega_m2": sigma_8 * matter**2}


def _build_clf(parameters: Parameters) -> CLF:
    """With the misfit, because that is the CLF that the data measure."""
    misfit = Misfit(**{name: parameters[name] for name in MISFIT_PARAMETERS})
    return misfit.apply_to(CLF(**{name: parameters.get(name, value) for name, value in vars(CLF()).items()}))


def _compute_central_log_l(parameters: Parameters, log_m: float) -> Array:
    return central_luminosity(log_m, _build_clf(parameters))


def _compute_satellite_shape(parameters: Parameters, log_m: float) -> tuple[Any, Any, Any]:
    """log Φ_s at a typical secondary's luminosity, its slope in log L, and ln of minus its curvature."""
    clf = _build_clf(parameters)
    ln_amplitude, alpha, log_cutoff = clf.schechter(log_m)
    log_ratio = 9.9 + 0.2 * (log_m - 13) - log_cutoff
    ln_term = clf.cutoff_power * LN10 * log_ratio
    # Bounded, so that the coordinates stay near the parameters where the cutoff is far below that luminosity.
    term = _MAX_CUTOFF_TERM * jnp.tanh(jnp.exp(jnp.minimum(ln_term, 10)) / _MAX_CUTOFF_TERM)
    log_density = (ln_amplitude - term) / LN10 + (alpha + 1) * log_ratio
    return log_density, alpha - clf.cutoff_power * term, ln_term + 2 * jnp.log(clf.cutoff_power)


def _combine_satellite_densities(parameters: Parameters, weights: tuple[float, float, float]) -> Array:
    """A weighted sum of log Φ_s at log M = 12.2, 13 and 13.8."""
    terms = zip(weights, (12.2, 13.0, 13.8), strict=True)
    return jnp.asarray(sum(weight * _compute_satellite_shape(parameters, x)[0] for weight, x in terms if weight))


# Each parameter here is replaced by something that the data measure directly. That quantity is linear in the
# parameter's unconstrained form, and involves no parameter further down the table, so the map inverts in closed form.
_MEASURED: dict[str, Callable[[Parameters], Array]] = {
    "scale_ratio": lambda p: jnp.log(p["scale_ratio"]) + 1.3 * jnp.log(2.25 - p.get("gamma", 1.0)),
    "infall_radial_slope": lambda p: p["infall_radial_slope"] + 0.7 * jnp.log1p(p.get("infall", 0.0)),
    "gamma_2": lambda p: _compute_central_log_l(p, 13.5) - _compute_central_log_l(p, 12.0),
    "log_l0": lambda p: _compute_central_log_l(p, 12.0),
    "delta_13": lambda p: _compute_satellite_shape(p, 13.0)[2],
    "delta_p": lambda p: _compute_satellite_shape(p, 14.0)[2],
    "alpha_13": lambda p: _compute_satellite_shape(p, 13.0)[1],
    "alpha_p": lambda p: _compute_satellite_shape(p, 14.0)[1],
    "b_2": lambda p: _combine_satellite_densities(p, (0.8, -1.6, 0.8)),
    "b_1": lambda p: _combine_satellite_densities(p, (-0.6, 0, 0.6)),
    "b_0": lambda p: _combine_satellite_densities(p, (0, 1, 0)),
}
# The data fix how far L_c has dropped at this mass, γ₁ log(1 + M₁/M), much better than they fix γ₁ or M₁.
_FAINT_END_LOG_M = 11.3


class SatelliteParameterization(Parameterization):
    """Coordinates that a survey measures directly.

    Args:
        priors: A NumPyro distribution or a number for each parameter, from `resolve_priors`.
        prior_factors: Further terms of the log prior.
    """

    def __init__(self, priors: Mapping[str, Distribution | float], prior_factors: Sequence[LogFactor] = ()) -> None:
        super().__init__(priors, prior_factors)
        supports = dict.fromkeys(["log_m1", *_MEASURED], constraints.real) | {"scale_ratio": constraints.positive}
        # A prior with bounds of its own keeps the default coordinate, which respects them.
        self._replaced = [name for name in supports if name in self.free and self.free[name].support is supports[name]]
        if "log_m1" in self._replaced:
            self._replaced.remove("log_m1")
            scale = transforms.AffineTransform(_FAINT_END_LOG_M, 1 / LN10)
            steps = [transforms.ExpTransform(), transforms.SoftplusTransform().inv, scale]
            self.transforms["log_m1"] = transforms.ComposeTransform(steps)

    def to_vector(self, parameters: Parameters) -> Array:
        values = {**self.fixed, **parameters}
        return jnp.stack(
            [
                _MEASURED[name](values) if name in self._replaced else transform.inv(values[name])
                for name, transform in self.transforms.items()
            ]
        )

    def to_parameters(self, vector: Array) -> tuple[dict[str, Any], Array]:
        unconstrained = dict(zip(self.free, vector, strict=True))
        values = self.fixed | {name: transform(unconstrained[name]) for name, transform in self.transforms.items()}
        ln_jacobian = jnp.zeros(())
        for name in self._replaced:
            at_zero, at_one = (_MEASURED[name](values | {name: self.transforms[name](x)}) for x in (0.0, 1.0))
            unconstrained[name] = (unconstrained[name] - at_zero) / (at_one - at_zero)
            values[name] = self.transforms[name](unconstrained[name])
            ln_jacobian -= jnp.log(jnp.abs(at_one - at_zero))
        return values, ln_jacobian + self.compute_ln_density(unconstrained, values)

    def compute_derived(self, parameters: Parameters) -> dict[str, Any]:
        return derived_parameters(parameters) if {"omega_m", "sigma_8", "a_s"} & set(self.free) else {}
