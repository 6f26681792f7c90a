"""Each population's density in (R, V), and its integral over the cone, at every halo node."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.integrate import cumulative_simpson

from jaxsat.cosmology import angular_diameter_distance
from jaxsat.dynamics import add_velocity_error, compute_generalized_gaussian_fraction, generalized_gaussian
from jaxsat.halos import baryon_correction, halo_mass, halo_radius, virial_velocity
from jaxsat.likelihoods.tables._grids import Axis, HaloGrid, PrimaryGrid
from jaxsat.likelihoods.tables._populations import (
    POPULATIONS,
    Population,
    compute_concentration_weights,
    tabulate_profiles,
)
from jaxsat.model import Model
from jaxsat.numerics import Real, chebyshev_weights
from jaxsat.survey import ARCSECOND, physical_scale

_NARROWEST_SPAN = 1.5
_KURTOSIS_FLOOR, _KURTOSIS_CEILING = 1.85, 500.0
_COLLISION_NODES = 8  # in redshift, with which the collision radius grows much faster than anything else


class DensityTable(NamedTuple):
    """ρ = edge × exp(ln_peak − exp(ln_falloff)), over (polynomial, mass)."""

    ln_peak: Array
    ln_falloff: Array  # linear in ln |V|: first the rows of its intercept, then those of its slope


class HaloStructure(NamedTuple):
    """What the populations' densities are built from."""

    log_m: Array  # (mass,), at the pivot redshift
    profiles: Array  # from `tabulate_profiles`
    speed: Array  # (pair redshift, mass): the profiles' unit of velocity, in km/s
    to_concentration: Array  # (pair redshift, mass, concentration node)

    @classmethod
    def of(cls, model: Model, z: np.ndarray, log_m: Array, drift: Array) -> Self:
        """`drift` is the change in log M from the pivot redshift to each of `z`."""
        z, log_m_at_z = z[:, None], log_m + drift
        speed = virial_velocity(log_m_at_z, halo_radius(log_m_at_z, z, model.cosmo))
        speed *= baryon_correction(log_m_at_z, model.baryons, model.cosmo)
        speed *= model.kinematics.compute_velocity_bias(log_m_at_z) * (1 + model.misfit.speed_misfit)
        concentration = model.concentration(log_m_at_z, z, model.cosmo) * jnp.ones_like(log_m_at_z)
        return cls(log_m, tabulate_profiles(model), speed, compute_concentration_weights(concentration))


def compute_velocity_fraction(depth: Real, sigma: Array, kurtosis: Array, error: Real) -> Array:
    """The fraction within ±`depth` of a population with these moments, after Gaussian velocity errors."""
    return compute_generalized_gaussian_fraction(
        depth, *add_velocity_error(sigma, kurtosis.clip(_KURTOSIS_FLOOR, _KURTOSIS_CEILING), error)
    )


class _Projection(NamedTuple):
    """Fixed linear maps for one population. Each mass has its own radii r, which stop at that halo's edge."""

    from_profile: np.ndarray  # (mass, r, profile node)
    to_shared: np.ndarray  # (mass, polynomial over r, polynomial over the radii that pairs share)
    over_aperture: np.ndarray  # (mass, r, primary node)
    typical: np.ndarray  # (mass, primary luminosity, r): the same, averaged over redshift


class HaloTables(eqx.Module):
    radius: np.ndarray
    every_z: np.ndarray  # the pivot, the pair nodes, then the primary nodes
    angular_size: np.ndarray
    z: np.ndarray
    errors: np.ndarray
    rms_error: np.ndarray
    depth: np.ndarray
    to_primary_redshifts: np.ndarray
    to_collisions: np.ndarray
    from_collisions: np.ndarray
    at_collisions: np.ndarray
    collision_area: np.ndarray
    to_polynomials: np.ndarray
    terms: tuple[int | None, ...] = eqx.field(static=True)
    maps: _Projection  # stacked over populations, which keeps the compiled program small

    def __init__(self, halos: HaloGrid, primaries: PrimaryGrid) -> None:
        survey = primaries.survey
        self.radius, self.errors, self.rms_error = halos.radius, halos.errors, halos.rms_error
        self.z = halos.redshift.nodes
        self.every_z = np.r_[halos.z_pivot, self.z, primaries.z.ravel()]
        self.angular_size = halos.size(self.every_z) / physical_scale(self.every_z)
        outer, self.depth = survey.secondary_cone(primaries.log_l)
        inner = np.minimum(survey.inner_radius(primaries.z), outer)
        limits = [np.log(radius / halos.size(primaries.z))[..., None] for radius in (inner, outer)]
        self.to_primary_redshifts = halos.redshift.weights(primaries.z.ravel())
        # Over a disc, the mean of a profile that falls as R^−1/2 is its value at 0.56 of the radius.
        along = Axis(*survey.redshift_range, _COLLISION_NODES)
        self.to_collisions, self.from_collisions = (
            halos.redshift.weights(along.nodes),
            along.weights(primaries.z.ravel()),
        )
        disc = survey.collision_radius * ARCSECOND * physical_scale(along.nodes) / halos.size(along.nodes)
        x, satellites = np.clip(0.56 * disc[:, None] / halos.radius, 2e-3, 0.6), POPULATIONS["satellites"]
        area = np.pi * np.minimum(disc[:, None] / halos.radius, 1) ** 2 * satellites.edge(x)
        self.at_collisions, self.collision_area = satellites.weights(x), area
        self.to_polynomials = halos.to_polynomials
        self.terms = tuple(halos.terms_without_radius if kind.uniform else None for kind in POPULATIONS.values())
        projections = [_project(population, halos, *limits) for population in POPULATIONS.values()]
        self.maps = _Projection(*map(np.stack, zip(*projections, strict=True)))

    def compute_masses(self, model: Model) -> tuple[Array, Array, Array]:
        """The nodes' log M at the pivot redshift, and how far it is from that at the pair and the primary nodes.

        Sizes on the sky convert with this cosmology's distances (BASILISK IV, eq. 23).
        """
        size = self.angular_size * angular_diameter_distance(self.every_z, model.cosmo)
        log_m = halo_mass(size, self.every_z, model.cosmo)
        drift = (log_m[1:] - log_m[0])[:, None]
        return log_m[0] + 3 * jnp.log10(self.radius), drift[: len(self.z)], drift[len(self.z) :]

    def __call__(self, structure: HaloStructure) -> tuple[dict[str, DensityTable], dict[str, Array]]:
        """For one satellite inside r_vir: the densities, and the numbers in the cone at each primary node.

        "colliding" is the number within the collision radius of the centre.
        """
        (_, profiles, speed, to_concentration), masses = structure, len(self.radius)

        # p: population, q: quantity, m: mass, r and s: radii, z: redshift, e: error, n and l: primary nodes.
        at_radii = jnp.einsum("pmrx,pqxc->qpmrc", self.maps.from_profile, profiles)
        ln_surface, ln_sigma, ln_kurtosis = jnp.einsum("qpmrc,zmc->qpmrz", at_radii, to_concentration)
        kurtosis = _KURTOSIS_FLOOR + jax.nn.softplus(50 * (jnp.exp(ln_kurtosis) - _KURTOSIS_FLOOR)) / 50
        sigma = speed.T[:, None] * jnp.exp(ln_sigma)
        blurred = add_velocity_error(sigma[..., None], kurtosis[..., None], self.errors)
        ln_peak, ln_scale, power = generalized_gaussian(*blurred)
        ln_peak += ln_surface[..., None]
        columns = jnp.stack([ln_peak, -power * ln_scale, power])
        # Terms are dropped over each halo's own radii. Over the shared ones, those beyond its edge would leak inside.
        columns = columns.reshape(*columns.shape[:3], -1) @ self.to_polynomials.T
        columns = jnp.einsum("pmqr,pmrs->pmqs", jnp.moveaxis(columns, 0, 2), self.maps.to_shared).transpose(0, 2, 3, 1)
        trimmed = [table[:, :terms] for table, terms in zip(columns, self.terms, strict=True)]
        densities = [DensityTable(table[0], table[1:].reshape(-1, masses)) for table in trimmed]

        # The cone is several σ deep, so the aperture's mean moments are enough for its small losses.
        fraction = self.maps.typical * jnp.exp(ln_surface).mean(-1)[:, :, None]
        fraction /= fraction.sum(-1, keepdims=True)
        mean_redshift = self.to_primary_redshifts.reshape(self.depth.size, -1, len(self.z)).mean(1)
        moments = sigma**2, kurtosis * sigma**4
        second, fourth = (jnp.sum(fraction * (x @ mean_redshift.T).swapaxes(2, 3), -1) for x in moments)
        sigma, kurtosis = jnp.sqrt(second), fourth / second**2
        velocity_fraction = compute_velocity_fraction(self.depth.ravel(), sigma, kurtosis, self.rms_error)
        surfaces = jnp.moveaxis(jnp.exp(ln_surface), -1, 0)
        by_redshift = [jnp.einsum("pmr,pmrn->pmn", surface, self.maps.over_aperture) for surface in surfaces]
        # Without the barrier, the transposition is fused into those large products, and slows them threefold.
        parts = zip(jax.lax.optimization_barrier(by_redshift), self.to_primary_redshifts.T, strict=True)
        inside = jnp.asarray(sum(part.mT * weight[:, None] for part, weight in parts))
        in_cone = inside.reshape(len(velocity_fraction), self.depth.size, -1, masses) * velocity_fraction.mT[:, :, None]
        by_concentration = jnp.tensordot(self.to_collisions, to_concentration, 1)
        ln_central = jnp.sum((self.at_collisions @ profiles[0, 0]) * by_concentration, -1)
        colliding = self.from_collisions @ (self.collision_area * jnp.exp(ln_central))
        numbers = dict(zip(POPULATIONS, in_cone, strict=True)) | {"colliding": colliding}
        return dict(zip(POPULATIONS, densities, strict=True)), numbers


def _project(population: Population, halos: HaloGrid, ln_inner: np.ndarray, ln_outer: np.ndarray) -> _Projection:
    shared, ln_virial = halos.ln_radius, np.log(halos.radius)
    top = np.minimum(shared.high, ln_virial + np.log(population.reach))
    bottom = np.minimum(shared.low, top - _NARROWEST_SPAN)
    x = np.exp(Axis(bottom, top, shared.count).nodes - ln_virial[:, None])

    # ∫ 2π x Σ dx outward, as weights on the smooth part at the radii x. What is interpolated is x Σ.
    fine = np.linspace(0, 1, 1025)
    fine_x = np.exp((bottom - ln_virial)[:, None] + (top - bottom)[:, None] * fine)
    measure = 2 * np.pi * fine_x * population.edge(fine_x) * (top - bottom)[:, None]
    running = cumulative_simpson(
        measure[..., None] * chebyshev_weights(fine, shared.count, 0, 1) * x[:, None], x=fine, axis=1, initial=0
    )

    def inside(ln_radius: np.ndarray) -> np.ndarray:
        position = np.clip((ln_radius - bottom) / (top - bottom), 0, 1) * (len(fine) - 1)
        cell = np.minimum(position.astype(int), len(fine) - 2)
        below, above = (running[np.arange(len(top)), cell + step] for step in (0, 1))
        return below + (position - cell)[..., None] * (above - below)

    aperture = np.moveaxis(inside(ln_outer) - inside(ln_inner), -2, 0)
    return _Projection(
        population.weights(x),
        halos.on_polynomials(chebyshev_weights(shared.nodes, shared.count, bottom[:, None], top[:, None])).mT,
        aperture.reshape(len(top), -1, shared.count).mT,
        # The constant serves haloes that end before the aperture begins.
        aperture.mean(-2).reshape(len(top), -1, shared.count) + 1e-12,
    )
