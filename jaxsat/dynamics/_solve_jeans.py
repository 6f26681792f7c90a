"""Jeans moments for any spherical mass, tracer density and anisotropy."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import GRAVITATIONAL_CONSTANT
from jaxsat.dynamics._anisotropy import ConstantAnisotropy
from jaxsat.dynamics._integrals import (
    LocalMoments,
    LosMoments,
    compute_partial_weights,
    integrate_radially,
    mask_impossible_kurtosis,
    project_moments,
)
from jaxsat.dynamics._profiles import Profile
from jaxsat.numerics import Real, check_range, constant, convert_argument, gauss_legendre, kernel, matmul

type RadialFunction = Callable[[Array], Real]

# In e-folds beyond r_p. The callables see radii up to 3e10 r_p, whose cubes are still finite in float32.
_LOS_E_FOLDS, _RADIAL_E_FOLDS = 16, 24
_LOS_ORDER = 56
# The radii of the table of moments, as fractions of the range in ln r that the lines of sight cover.
_STEP_COUNT, _MARGIN = 153, 3
_TABLE_FRACTIONS = np.arange(-_MARGIN, _STEP_COUNT + _MARGIN + 1) / _STEP_COUNT
# Beyond the table, the panels of the radial integrals widen geometrically. Their edges, in fractions of that range.
_TAIL_FRACTIONS = (1.3 ** np.arange(1, 17) - 1) / (1.3**16 - 1)
_PANEL_ORDER = 6
_MAX_TAIL_FRACTION = 1e-3


def solve_jeans(
    r_p: Real,
    enclosed_mass: RadialFunction | Profile,
    tracer_density: RadialFunction | Profile,
    anisotropy: RadialFunction | Real = 0.0,
    r_max: Real = np.inf,
) -> LosMoments:
    """Line-of-sight moments from the spherical Jeans equations of second and fourth order.

    The fourth-order anisotropy, 1 − 3⟨v_r² v_t²⟩ / 2⟨v_r⁴⟩, is taken to equal β(r). The callables are smooth,
    elementwise JAX functions of the physical radius in Mpc/h. Map over their parameters with `jax.vmap`.

    Args:
        r_p: Projected radii in physical Mpc/h, of any shape.
        enclosed_mass: M(<r) in M☉/h, or a `Profile`.
        tracer_density: n(r) with any normalisation, or a `Profile`.
        anisotropy: β(r) between −5 and 1, or a number.
        r_max: Tracers beyond this radius are left out of the projection, but still enter the Jeans equations.
            It broadcasts with `r_p`.

    Returns:
        Σ in the unit of n times Mpc/h, σ_los in km/s, and the kurtosis, which is NaN where the equations give less
        than 1.
    """
    if not callable(anisotropy):
        anisotropy = ConstantAnisotropy(anisotropy)
    functions = {"enclosed_mass": enclosed_mass, "tracer_density": tracer_density, "anisotropy": anisotropy}
    for name, function in functions.items():
        if not (callable(function) or isinstance(function, Profile)):
            raise ValueError(f"{name} = {function!r} is not a function of the radius")
    if all(map(eqx.is_array_like, jax.tree.leaves(functions))):
        return _mask_kurtosis(_compiled_solve(r_p, r_max, **functions))
    # A compiled program would keep the values that a plain function read from its closure or its globals.
    with jax.numpy_rank_promotion("allow"):
        r_p, r_max = convert_argument("r_p", r_p), convert_argument("r_max", r_max)
        return _mask_kurtosis(_solve(r_p, r_max, **functions))


def _solve(r_p: Real, r_max: Real, enclosed_mass: Any, tracer_density: Any, anisotropy: Any) -> LosMoments:
    enclosed_mass = enclosed_mass.enclosed_mass if isinstance(enclosed_mass, Profile) else enclosed_mass
    tracer_density = tracer_density.density if isinstance(tracer_density, Profile) else tracer_density
    mass = _check_function(enclosed_mass, 0, np.inf, "enclosed_mass")
    density = _check_function(tracer_density, 0, np.inf, "tracer_density")
    beta = _check_function(anisotropy, -5, 1, "anisotropy")
    r_p, r_max = check_range(r_p, 1e-12, 1e12, "r_p"), check_range(r_max, 0, np.inf, "r_max")
    r_far = jnp.minimum(r_max, r_p * float(np.exp(_LOS_E_FOLDS)))

    # One table of the radial moments serves all lines of sight.
    ln_r_p, ln_r_far = jax.lax.stop_gradient((jnp.log(r_p), jnp.log(jnp.maximum(r_far, r_p))))
    ln_low = jnp.nanmin(ln_r_p)
    ln_span = jnp.nanmax(ln_r_far) - ln_low + 0.01
    ln_radii = ln_low + ln_span * _TABLE_FRACTIONS.view()
    table = _tabulate_ln_moments(ln_radii, jnp.nanmax(ln_r_p) + _RADIAL_E_FOLDS, mass, density, beta)

    def compute_local_moments(r: Array) -> LocalMoments:
        moments = jnp.exp(_interpolate_table(table, (jnp.log(r) - ln_low) * (_STEP_COUNT / ln_span) + _MARGIN))
        return LocalMoments(density(r), moments[..., 0], moments[..., 1], *jax.jvp(beta, (r,), (r,)))

    moments = project_moments(compute_local_moments, r_p, 0.0, r_far, _LOS_ORDER)
    is_cut = r_far < r_max
    tail = jnp.where(is_cut, r_far * density(r_far), 0) / jnp.where(is_cut, moments.surface_density, 1)
    validity = _check_tail(tail, "the projection of tracer_density")
    return LosMoments(*(validity * x for x in moments))


_compiled_solve, _mask_kurtosis = kernel(_solve), jax.jit(mask_impossible_kurtosis)


def _tabulate_ln_moments(ln_radii: Array, ln_end: Array, mass: Any, density: Any, beta: Any) -> Array:
    """ln ⟨v_r²⟩ and ln ⟨v_r⁴⟩ in km/s, with shape (radius, 2), from integrals out to ln r = `ln_end`.

    The panel between each two radii is integrated once, and the panels are accumulated from the outside in.
    """
    nodes, weights, cumulative = _build_panel_rule()
    edges = jnp.append(ln_radii, ln_radii[-1] + (ln_end - ln_radii[-1]) * _TAIL_FRACTIONS.view())
    widths = jnp.diff(edges)[:, None]
    s = jnp.exp(edges[:-1, None] + widths * nodes)
    speed_squared = GRAVITATIONAL_CONSTANT * mass(s) / s
    # Where the density underflows there are no tracers, and the moments only have to stay finite.
    tiny, densities = jnp.finfo(s.dtype).tiny * 1e6, density(s)
    ln_ratio = _take_log(densities, tiny, -1e4) - _take_log(densities[:, :1], tiny, 0.0)
    ln_falloff = ln_ratio + 2 * widths * matmul(beta(s), cumulative)
    terms = ln_falloff, speed_squared * widths * weights, widths * matmul(speed_squared, cumulative)

    def add_panel(outer: Array, panel: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        panel_moments, falloff, potential_rise = panel
        moments = panel_moments + falloff * jnp.stack([outer[0], outer[1] + 3 * potential_rise * outer[0]])
        return moments, moments

    panel_moments, ln_panel_falloff, panel_rise = integrate_radially(*terms), ln_falloff[:, -1], terms[2][:, -1]
    panels = panel_moments, jnp.exp(ln_panel_falloff), panel_rise
    moments = jax.lax.scan(add_panel, jnp.zeros_like(panel_moments[0]), panels, reverse=True)[1][: len(ln_radii)]
    tail = integrate_radially(ln_panel_falloff.sum(keepdims=True), speed_squared[-1, -1], panel_rise.sum())
    validity = _check_tail((tail / moments[0]).max(), "the Jeans integral of tracer_density × enclosed_mass")
    return validity * _take_log(moments, tiny, float(np.log(tiny)))


def _check_function(function: Any, low: float, high: float, name: str) -> Callable[[Array], Array]:
    def evaluate(r: Array) -> Array:
        values = function(r)
        if jnp.shape(values) not in ((), r.shape):
            raise ValueError(f"{name} must return one value for each radius: map over its parameters with jax.vmap")
        return check_range(jnp.broadcast_to(values, r.shape), low, high, name)

    return evaluate


def _check_tail(fraction: Array, name: str) -> Array:
    """1 if the integral has converged. `fraction` is the part of it that its last e-fold contributes."""
    description = f"{name} does not converge at large radii: the fraction in its last e-fold"
    return 1 + 0 * check_range(jax.lax.stop_gradient(fraction), 0, _MAX_TAIL_FRACTION, description)


def _take_log(x: Array, threshold: Real, fill_value: float) -> Array:
    return jnp.where(x < threshold, fill_value, jnp.log(jnp.where(x < threshold, 1.0, x)))


def _interpolate_table(table: Array, position: Array) -> Array:
    """The table at fractional row indices, from the quintic through the six nearest rows.

    The coefficients come from a matrix product, which XLA evaluates once for each interval. It would repeat an
    elementwise formula, such as that of `cubic`, for each point.
    """
    interval_count, offsets = len(table) - 5, np.arange(-2.0, 4)
    stencils = jnp.stack([table[i : i + interval_count] for i in range(6)], -1)
    coefficients = matmul(stencils.reshape(-1, 6), np.linalg.inv(np.vander(offsets)).T).reshape(stencils.shape)
    index = jnp.clip(position.astype(int), 2, interval_count + 1)
    rows = coefficients.swapaxes(1, 2).at[index - 2].get(mode="clip", wrap_negative_indices=False)
    values, offset = rows[..., 0, :], (position - index)[..., None]
    for term in range(1, 6):
        values = values * offset + rows[..., term, :]
    return values


@constant
def _build_panel_rule() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], and the matrix C for which `values @ C` is the integral from 0 to each node.

    The nodes are Gauss-Legendre's, between the two ends, which have no weight.
    """
    inner_nodes, weights = gauss_legendre(_PANEL_ORDER)
    nodes = np.concatenate([[0], inner_nodes, [1]])
    return nodes, np.pad(weights, 1), compute_partial_weights(nodes)
