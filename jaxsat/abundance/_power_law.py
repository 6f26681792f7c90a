"""A, β and σ as power laws in cosmology and the scale factor (Ragagnin et al. 2023, eqs. 6, 7 and C.1)."""

from collections.abc import Mapping
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from jaxsat.cosmology import Cosmology
from jaxsat.emulator import OUTPUTS, Snapshots, compute_ln_inputs
from jaxsat.errors import InputError
from jaxsat.numerics import Real, kernel, matmul
from jaxsat.sampling import Posterior, ProgressCallback, Sampler, ignore_progress, sample_log_likelihood
from jaxsat.settings import validate_names

TERMS = ("ln_norm", "omega_m", "omega_b", "sigma_8", "h", "scale_factor")
_PRINTED = {
    "amplitude": (0.551, -1.304, 3.008, 4.037, -0.803, -0.878, 0.2),
    "slope": (0.043, 0.288, -0.931, -1.056, -0.775, 0.080, 0.1),
}


class PowerLaw(eqx.Module):
    """A, β or σ as a power law in cosmology: ln y = ln_norm + Σ exponent × ln(parameter / pivot).

    The pivots are Ωm = 0.272, Ωb = 0.0456, σ8 = 0.809, h = 0.704 and a scale factor of 0.87.

    Args:
        ln_norm: ln y at the pivots.
        omega_m: The exponent of Ωm.
        omega_b: The exponent of Ωb.
        sigma_8: The exponent of σ8.
        h: The exponent of h.
        scale_factor: The exponent of 1 / (1 + z).
        spread: The standard deviation of the snapshots' ln y about the power law.
    """

    ln_norm: Real
    omega_m: Real
    omega_b: Real
    sigma_8: Real
    h: Real
    scale_factor: Real
    spread: Real

    @classmethod
    def printed(cls, name: str) -> Self:
        """Return a power law of Ragagnin et al. (2023), for 200c masses.

        Args:
            name: "amplitude" for eq. 6, or "slope" for eq. 7.
        """
        validate_names([name], _PRINTED, "printed power law")
        return cls(*_PRINTED[name])

    @classmethod
    def from_posterior(cls, posterior: Posterior, name: str) -> Self:
        """Return the power law with the posterior mean of each coefficient.

        Args:
            posterior: The result of `fit_power_law`.
            name: "amplitude", "slope" or "scatter".
        """
        validate_names([name], OUTPUTS, "power law")
        values = posterior.settings["fixed"] | posterior.draws
        return cls(*(float(np.mean(values[f"{name}_{term}"])) for term in (*TERMS, "spread")))

    def __call__(self, cosmo: Cosmology, z: Real) -> Array:
        """Evaluate the power law.

        Args:
            cosmo: The cosmology, whose fields broadcast with `z`.
            z: The redshift.

        Returns:
            y, with the broadcast shape.
        """
        return _evaluate(self, cosmo, z)


@kernel
def _evaluate(law: PowerLaw, cosmo: Cosmology, z: Real) -> Array:
    terms = zip(TERMS, (1.0, *compute_ln_inputs(cosmo, z)), strict=True)
    return jnp.exp(sum(getattr(law, term) * x for term, x in terms))


class _PowerLawLikelihood(eqx.Module):
    """Eq. C.1, for the three outputs at once."""

    design: Array
    targets: Array

    def __call__(self, parameters: Mapping[str, Real]) -> Array:
        table = jnp.array([[parameters[f"{name}_{term}"] for name in OUTPUTS] for term in (*TERMS, "spread")])
        return jax.scipy.stats.norm.logpdf(self.targets, matmul(self.design, table[:-1]), table[-1:]).sum()


def fit_power_law(
    snapshots: Snapshots, *, sampler: Sampler | None = None, seed: int = 0, report: ProgressCallback = ignore_progress
) -> Posterior:
    """Sample the `PowerLaw` coefficients of A, β and σ under flat priors (Ragagnin et al. 2023, eq. C.1).

    Args:
        snapshots: The fits of the snapshots. The exponent of an input that is constant in them is fixed at zero.
        sampler: The sampler's settings. The default is `Sampler(ess=1000)`.
        seed: The random seed.
        report: Called with the name and the completed fraction of each stage.

    Returns:
        The posterior, with parameter names such as "amplitude_sigma_8" and "slope_spread".
    """
    design, targets = np.c_[np.ones(len(snapshots)), snapshots.ln_inputs], np.log(snapshots.outputs)
    is_varied = np.r_[True, np.ptp(design[:, 1:], axis=0) > 1e-9]
    _, squared_residuals, rank, _ = np.linalg.lstsq(design[:, is_varied], targets, rcond=1e-6)
    if len(snapshots) < is_varied.sum() + 4 or rank < is_varied.sum():
        raise InputError(
            f"{is_varied.sum()} coefficients need {is_varied.sum() + 4} snapshots and a design matrix of full rank; "
            f"got {len(snapshots)} and rank {rank}: add snapshots whose parameters vary independently"
        )
    if squared_residuals.min() < 1e-12:
        raise InputError(f"{OUTPUTS[squared_residuals.argmin()]} is an exact power law, so its spread has no posterior")
    with jax.enable_x64(True):
        coefficients = {
            term: dist.Uniform(-50.0, 50.0) if free else 0.0 for term, free in zip(TERMS, is_varied, strict=True)
        }
        terms = coefficients | {"spread": dist.Uniform(0.0, 3.0)}
        priors: dict[str, Any] = {f"{name}_{term}": prior for name in OUTPUTS for term, prior in terms.items()}
        likelihood = _PowerLawLikelihood(jnp.asarray(design), jnp.asarray(targets))
        return sample_log_likelihood(
            likelihood,
            priors,
            seed,
            sampler=sampler or Sampler(ess=1000),
            report=report,
            metadata={"sample": {"snapshots": len(snapshots)}},
        )
