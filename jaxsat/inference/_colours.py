"""A galaxy-halo connection for red galaxies and one for blue, after a fit to all of them."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsat.errors import InputError
from jaxsat.galaxies import ln_central_clf
from jaxsat.inference._priors import Prior, resolve_prior
from jaxsat.likelihoods import ColourLikelihood
from jaxsat.model import Model, RedFractions
from jaxsat.parameters import get_declarations
from jaxsat.sampling import Parameterization, Posterior, Sampler, sample_log_likelihood
from jaxsat.settings import validate_names
from jaxsat.survey import Catalog, Sample

_REPORTED_LOG_L = (9.75, 10.25, 10.75)


def sample_colours(
    catalog: Catalog,
    sample: Sample,
    is_red: Any,
    model: Model,
    *,
    fractions: RedFractions | None = None,
    priors: Mapping[str, Prior] | None = None,
    sampler: Sampler | None = None,
    seed: int = 0,
) -> Posterior:
    """Sample the red fractions of centrals, satellites and interlopers. Runs in float64, whatever JAX's setting is.

    The CLF of all galaxies and the cosmology are held at those of `model`, so the errors leave theirs out.

    Args:
        catalog: The galaxies, from `read_catalog`.
        sample: Their selection, from `select`.
        is_red: For each galaxy of `catalog`, true or 1 if it is red, false or 0 if it is blue, and NaN if that is
            unknown. Any other division into two classes serves as well.
        model: The model at the parameters of a fit to `sample`.
        fractions: The form of the red fractions. The default is `RedFractions()`.
        priors: Overrides of its declared priors.
        sampler: The sampler's settings.
        seed: The random seed, 0 or more.

    Returns:
        The posterior of the fractions' parameters, and of `log_m_red_9.75`, `log_m_blue_9.75` and the same at 10.25
        and 10.75: the mean log M of the haloes of red and of blue centrals with that log L, at z = 0.1.
    """
    is_red, fractions = np.ma.filled(np.ma.asarray(is_red, float), np.nan), fractions or RedFractions()
    if is_red.shape != catalog.row.shape or not np.isin(is_red[~np.isnan(is_red)], (0, 1)).all():
        raise InputError(f"is_red must hold 0, 1 or NaN for each of the catalogue's {len(catalog):,} galaxies")
    if not np.isin(np.r_[sample.primaries.row, sample.secondaries.row], catalog.row).all():
        raise InputError("the sample has rows that the catalogue lacks: pass the catalogue that it was selected from")
    declarations = get_declarations(fractions)
    validate_names(priors or {}, declarations, "parameter")
    priors = {name: x.prior for name, x in declarations.items() if x.prior} | dict(priors or {})

    order, sign = np.argsort(catalog.row), np.nan_to_num(2 * is_red - 1)
    primaries, secondaries = (
        order[np.searchsorted(catalog.row, rows.row, sorter=order)] for rows in (sample.primaries, sample.secondaries)
    )
    log_l = catalog.compute_log_l(np.nan_to_num(catalog.cmb_redshift, nan=1.0))[secondaries]
    with jax.enable_x64(True):
        likelihood = ColourLikelihood(sample, model, sign[primaries], sign[secondaries], log_l, fractions)
        resolved = {name: resolve_prior(name, prior, declarations[name].bounds) for name, prior in priors.items()}
        parameterization = _ColourParameterization(resolved, likelihood, model)
    return sample_log_likelihood(likelihood, parameterization, seed, sampler=sampler or Sampler())


class _ColourParameterization(Parameterization):
    def __init__(self, priors: Mapping[str, Any], likelihood: ColourLikelihood, model: Model) -> None:
        super().__init__(priors)
        self._likelihood, self._log_m = likelihood, np.arange(10.5, 15.5, 0.02)
        haloes = model.mass_function(self._log_m, 0.1, model.cosmo)
        self._centrals = {
            x: haloes * jnp.exp(ln_central_clf(x, self._log_m, model.apparent_clf)) for x in _REPORTED_LOG_L
        }

    def compute_derived(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        fractions, derived = self._likelihood.update_fractions(parameters), {}
        for log_l, centrals in self._centrals.items():
            red = fractions.compute_central_fraction(log_l, self._log_m)
            for colour, weights in (("red", centrals * red), ("blue", centrals * (1 - red))):
                derived[f"log_m_{colour}_{log_l}"] = jnp.average(self._log_m, weights=weights)
        return derived
