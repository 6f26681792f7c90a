"""The joint likelihood of satellite kinematics, satellite abundance and the luminosity function."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxsat.cosmology import Spectrum, share_spectrum
from jaxsat.halos import BaryonModel
from jaxsat.likelihoods._luminosity_function import LuminosityFunctionLikelihood
from jaxsat.likelihoods._tertiaries import TertiaryLikelihood
from jaxsat.likelihoods.blocks._block_sum import AXIS, BlockSum
from jaxsat.likelihoods.blocks._blocks import Primaries, Tier, pack
from jaxsat.likelihoods.blocks._node_sums import Normalisation, ZeroMultiplicityTerm
from jaxsat.likelihoods.tables._grids import HaloGrid, PrimaryGrid, Resolution
from jaxsat.likelihoods.tables._tables import Pairs, Tables, Tabulator
from jaxsat.model import Ingredients, Model
from jaxsat.numerics import Real, kernel, require_float64
from jaxsat.survey import Sample

# A GPU needs this many blocks at once to be busy. On a CPU, one fills the cache.
_BLOCK_BATCH_SIZES = {"cpu": 1, "other": 128}


class _Groups(eqx.Module):
    """The primaries with secondaries that share one grid of masses."""

    sums: list[BlockSum]
    normalisation: Normalisation

    def __call__(self, tables: Tables) -> Array:
        return sum(block_sum(tables) for block_sum in self.sums) - self.normalisation(tables)


class SatelliteLikelihood(eqx.Module):
    """ln L of a sample, from parameters by name. A pytree: pass it into jitted functions as an argument.

    Needs float64.

    Args:
        sample: The primaries, secondaries and luminosity function, from `jaxsat.survey.select`.
        baryons: A baryon model, or its name.
        spectrum: The linear power spectrum, as in `Cosmology`.
        ingredients: Components to replace.
        resolution: How finely the model is tabulated.
        devices: JAX devices among which to divide the primaries.
    """

    model: Model  # at the fiducial parameters
    luminosity_function: LuminosityFunctionLikelihood
    _tabulator: Tabulator
    _zero_multiplicity: ZeroMultiplicityTerm
    _tertiaries: TertiaryLikelihood | None
    _small_groups: _Groups | None
    _large_groups: _Groups | None
    _constant: Array
    _coarse_masses: tuple[int, int, int] = eqx.field(static=True)

    def __init__(
        self,
        sample: Sample,
        baryons: str | BaryonModel = "eagle",
        *,
        spectrum: Spectrum | None = None,
        ingredients: Ingredients | None = None,
        resolution: Resolution | None = None,
        devices: Sequence[Any] | None = None,
    ) -> None:
        self.model = Model.of(baryons, spectrum, ingredients)
        require_float64("SatelliteLikelihood")
        resolution = resolution or Resolution()
        grid, halos = PrimaryGrid(sample.survey, resolution), HaloGrid(sample, resolution)
        self._coarse_masses = (0, halos.coarse_node_count * halos.stride, halos.stride)

        catalog_primaries, secondaries, counts = sample.primaries, sample.secondaries, sample.multiplicity
        primaries = Primaries.of(sample, grid)

        mesh = Mesh(np.array(devices), (AXIS,)) if devices else None
        platform = devices[0].platform if devices else jax.default_backend()
        batch_size = _BLOCK_BATCH_SIZES["cpu" if platform == "cpu" else "other"]

        def replicate(arrays: Any) -> Any:
            return jax.device_put(arrays, mesh and NamedSharding(mesh, PartitionSpec()))

        def build_groups(masses: slice, *tiers: Tier) -> _Groups | None:
            pairs_at, multiple = functools.partial(Pairs.of, sample, halos, masses), len(devices or [None])
            members = {tier: np.flatnonzero((counts >= tier.min_count) & (counts <= tier.max_count)) for tier in tiers}
            sums = [
                BlockSum(pack(primaries, pairs_at, rows, tier, resolution, multiple), batch_size, mesh)
                for tier, rows in members.items()
                if len(rows)
            ]
            selected = np.concatenate(list(members.values()))
            return (
                _Groups(sums, replicate(Normalisation(primaries, selected, catalog_primaries.log_l, grid.edges)))
                if sums
                else None
            )

        self.luminosity_function = replicate(LuminosityFunctionLikelihood(sample.luminosity_function, sample.survey))
        self._tabulator = replicate(Tabulator(grid, halos, sample))
        self._zero_multiplicity = replicate(
            ZeroMultiplicityTerm(primaries, catalog_primaries.completeness, len(grid.log_l))
        )
        self._tertiaries = replicate(
            TertiaryLikelihood(sample, primaries, grid, halos, self._coarse_masses) if sample.tertiaries else None
        )
        self._small_groups = build_groups(slice(*self._coarse_masses), Tier(1, 1, 0.4), Tier(2, resolution.rich, 0.5))
        self._large_groups = build_groups(slice(None), Tier(resolution.rich + 1, np.inf, 0.1))
        self._constant = replicate(
            secondaries.weight @ np.log(2 * np.pi * secondaries.r_p * primaries.exposure[secondaries.host])
        )

    @property
    def fiducial(self) -> dict[str, float]:
        """Every parameter but those of the baryon model, at a reasonable value."""
        return self.model.parameters

    def __call__(self, parameters: Mapping[str, Real]) -> Array:
        """ln L. Parameters that are left out take their fiducial values."""
        return jnp.add(*self.terms(parameters).values())

    def terms(self, parameters: Mapping[str, Real]) -> dict[str, Array]:
        """ln L of the "satellites" (secondaries and tertiaries) and of the "luminosity_function"."""
        require_float64("SatelliteLikelihood")
        values = {name: jnp.asarray(value, float) for name, value in (self.fiducial | dict(parameters)).items()}
        return self._compute_terms(self.model.at(values))

    @kernel
    def _compute_terms(self, model: Model) -> dict[str, Array]:
        model = model._replace(cosmo=share_spectrum(model.cosmo))
        tables, structure = self._tabulator(model)
        coarse, fine = tables.at_masses(slice(*self._coarse_masses)), tables.at_masses(slice(None))
        total = self._constant + self._zero_multiplicity(coarse, self._tabulator.dex)
        total += sum(
            groups(grid_tables)
            for groups, grid_tables in ((self._small_groups, coarse), (self._large_groups, fine))
            if groups is not None
        )
        if self._tertiaries is not None:
            total += self._tertiaries(model, coarse, structure)
        return {"satellites": total, "luminosity_function": self.luminosity_function(model)}
