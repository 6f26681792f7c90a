"""The satellite likelihood written out primary by primary, in float64 on fine grids.

It shares the physical kernels with `SatelliteLikelihood`, and none of its tables, nodes or mixture code.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from scipy.integrate import cumulative_trapezoid, quad
from scipy.special import gammainc, j0, ndtr

from jaxsat import cosmology, dynamics, galaxies, halos
from jaxsat.likelihoods.tables._cosmic_variance import compute_density_variance
from jaxsat.model import build_model
from jaxsat.numerics import gauss_legendre
from jaxsat.survey import physical_scale

LOG_M = np.arange(9.8, 15.9, 0.025)
LN_X = np.log(2) * np.arange(-1400, 162) / 160
LN_DEPTH = np.linspace(np.log(0.02), np.log(8), 340)
LOG_L = np.arange(7, 11.9, 0.001)
CHUNK = 1024
PROFILES = ("satellites", "satellites", "slow", "fast")
# The probability that a primary with the velocity offset u is in each class.
CLASSES = {"any": lambda u: 1, "slow": lambda u: np.exp(-((u / 1.3) ** 4)), "fast": lambda u: 1 - CLASSES["slow"](u)}


def _integrate_offsets(name, function=lambda _: 1):
    return quad(lambda u: function(u) * CLASSES[name](u) * np.exp(-(u**2) / 2), -9, 9)[0] / np.sqrt(2 * np.pi)


FRACTIONS = {name: _integrate_offsets(name) for name in CLASSES}


@np.vectorize
@functools.cache
def _compute_ln_signs(name, receding, count):
    ratio = _integrate_offsets(name, lambda u: (2 * ndtr(u)) ** receding * (2 * ndtr(-u)) ** (count - receding))
    return np.log(ratio / FRACTIONS[name])


def _prepare(sample, parameters, baryons):
    """The model, its tables, and the primaries' columns."""
    model = build_model(parameters)
    model = model._replace(clf=model.apparent_clf)
    tables = _tables(model, sample.survey, baryons)
    survey, secondaries = sample.survey, sample.secondaries
    z, log_l = sample.primaries.redshift, sample.primaries.log_l
    outer, depth = survey.secondary_cone(log_l)
    primaries = {
        "z": z,
        "log_l": log_l,
        "log_l_min": survey.compute_log_l_limit(z),
        "inner": np.minimum(survey.inner_radius(z), outer),
        "outer": outer,
        "depth": depth,
        "rms_error": np.full_like(z, np.sqrt(np.mean(secondaries.velocity_error**2))),
        "infall_scale": np.full_like(z, np.exp(model.misfit.infall_misfit)),
        "completeness": sample.primaries.completeness,
        "stretch": np.asarray(cosmology.angular_diameter_distance(z, model.cosmo)) / physical_scale(z),
        "field": sample.field.between(survey.compute_log_l_limit(z), log_l) * (1 + z) ** 3 / 100,
    }
    primaries["field"] /= np.sqrt(0.315 * (1 + z) ** 3 + 0.685)
    radius, reach = survey.primary_cone(LOG_L)
    cones = (sample.field.density(LOG_L) * 2 * np.pi * radius**2 * reach * (LOG_L < 11.8))[::-1]
    vetoes = np.interp(log_l, LOG_L, cumulative_trapezoid(cones, dx=0.001, initial=0)[::-1])
    vetoes *= (1 + z) ** 3 / 100 / np.sqrt(0.315 * (1 + z) ** 3 + 0.685)
    rms = compute_density_variance(z[secondaries.host], survey) ** 0.5
    tilt = model.selection.mass_tilt * max(min(3 * rms, 4.4 * rms - 0.07), 0.04)
    count, receding = (
        np.bincount(secondaries.host[rows], minlength=len(z))
        for rows in (secondaries.velocity != 0, secondaries.velocity > 0)
    )
    primaries |= {
        "tilt": tilt + model.misfit.tilt_misfit - model.selection.isolation * vetoes,
        "disc": np.radians(survey.collision_radius / 3600) * physical_scale(z),
        "collided": np.full_like(z, sample.collided),
        "overlooked": np.full_like(z, 1 - (1 - sample.overlooked) ** model.selection.overlooked_boost),
        **{f"ln_signs_{name}": _compute_ln_signs(name, receding, count) for name in CLASSES},
    }
    return model, tables, primaries


def direct_ln_likelihood(sample, parameters, baryons):
    """Of the secondaries alone."""
    (model, tables, primaries), secondaries = _prepare(sample, parameters, baryons), sample.secondaries
    pairs = {name: column[secondaries.host] for name, column in primaries.items()}
    pairs |= {"r_p": secondaries.r_p, "velocity": secondaries.velocity, "error": secondaries.velocity_error}

    hosts, first = np.unique(secondaries.host, return_index=True)
    terms = np.concatenate(list(_chunks(_pair_terms, pairs, model, tables)))
    sums = np.add.reduceat(terms * secondaries.weight[:, None, None], first)
    occupied = {name: column[hosts] for name, column in primaries.items()} | {"sums": sums}
    lonely = {name: np.delete(column, hosts) for name, column in primaries.items()}
    return sum(part.sum() for rows in (occupied, lonely) for part in _chunks(_primary_terms, rows, model, tables))


def direct_tertiaries(sample, parameters, baryons):
    """The expected counts in each cell, as a sum over single primaries."""
    (model, tables, primaries), tertiaries = _prepare(sample, parameters, baryons), sample.tertiaries
    luminosity_bin = np.digitize(primaries["log_l"], tertiaries.log_l_edges[1:-1])
    radii, depths = tertiaries.radius_edges[luminosity_bin], tertiaries.velocity_edges[luminosity_bin]
    cumulative = np.zeros(tertiaries.counts.shape)
    for ring, velocity_bin in np.ndindex(cumulative.shape[1:]):
        inner, outer = radii[:, ring], radii[:, ring + 1]
        scale = ((inner**2 + outer**2) / 2 / (0.6 * radii[:, 0]) ** 2) ** (model.interlopers.infall_radial_slope / 2)
        cell = {"inner": inner, "outer": outer, "depth": depths[:, velocity_bin + 1], "infall_scale": scale}
        rows = primaries | cell | {"completeness": tertiaries.completeness}
        means = np.concatenate(list(_chunks(_mean_number, rows, model, tables)))
        cumulative[:, ring, velocity_bin] = np.bincount(luminosity_bin, means, len(cumulative))
    return np.diff(cumulative, prepend=0)


def _chunks(function, columns, *shared):
    count = len(columns["z"])
    for start in range(0, count, CHUNK):
        rows = np.minimum(np.arange(start, start + CHUNK), count - 1)
        yield np.asarray(function({name: x[rows][:, None] for name, x in columns.items()}, *shared))[: count - start]


@jax.numpy_rank_promotion("allow")
def _tables(model, survey, baryons):
    z = np.linspace(*survey.redshift_range, 200)[:, None]
    ln_c = np.log(halos.concentration(LOG_M, z, model.cosmo))
    ln_c_grid = np.linspace(ln_c.min() - 0.01, ln_c.max() + 0.01, 30)
    radius = halos.halo_radius(LOG_M, z, model.cosmo)
    orbits = vars(model.profile) | {"beta": 1 - (1 - model.anisotropy.beta) * np.exp(model.misfit.beta_misfit)}
    profiles = _profiles(np.exp(ln_c_grid), orbits, model.splashback.splashback_dispersion)
    slowed = halos.baryon_correction(LOG_M, baryons, model.cosmo) * (1 + model.misfit.speed_misfit)
    x, bias = (LOG_M - 13.25) / (1 + ((LOG_M - 13.25) / 1.75) ** 4) ** 0.25, model.kinematics
    slowed *= bias.velocity_bias * np.exp(bias.velocity_bias_slope * x + bias.velocity_bias_curvature * (x**2 - 0.5))
    return {
        "z": z[:, 0],
        "ln_c_grid": ln_c_grid,
        "ln_c": ln_c,
        "radius": radius,
        "speed": halos.virial_velocity(LOG_M, radius) * slowed,
        "bias": halos.halo_bias(LOG_M, np.mean(survey.redshift_range), cosmology.Cosmology()),
        "ln_haloes": jnp.log(halos.mass_function(LOG_M, z, model.cosmo) + 1e-300),
        "brighter": galaxies.mean_satellites(LOG_L[:, None], LOG_M, model.clf),
        "profiles": profiles,
        "enclosed": {name: jnp.asarray(_enclosed(*profile)) for name, profile in profiles.items()},
    }


def _profiles(concentration, orbits, shell_sigma):
    """Σ, σ and kurtosis over (x, c), for r_vir = V_vir = 1."""

    def raw_moments(x, r_max):
        density, sigma, kurtosis = dynamics.compute_unchecked_los_moments(
            x[:, None], 12.0, 1.0, concentration, **orbits, r_max=r_max
        )
        sigma = sigma / halos.virial_velocity(12.0, 1.0)
        return np.array([density, density * sigma**2, density * sigma**4 * kurtosis])

    x = np.exp(LN_X)
    inside = raw_moments(x, 1.0)
    # The convolution, as a product of Hankel transforms.
    nodes, weights = gauss_legendre(1200)
    r, k = 1e-4 + (1 - 1e-4) * nodes, np.arange(0.025, 800, 0.05)
    zeroth, second, fourth = (j0(k[:, None] * r) * 2 * np.pi * r * weights) @ raw_moments(r, 1.0)
    # Euler-Maclaurin: the midpoint rule overcounts an integrand that starts as k.
    to_radii = j0(x[:, None] * k) * 0.05 * np.r_[k[0] * 11 / 12, k[1:]] / (2 * np.pi)

    def convolve(name):
        a, b = (_integrate_offsets(name, f) / FRACTIONS[name] for f in (lambda u: u**2, lambda u: u**4 / 3))
        return to_radii @ np.array(
            [zeroth**2, (1 + a) * zeroth * second, (1 + b) * zeroth * fourth + 6 * a * second**2]
        )

    def reduced(density, second, fourth):
        real = (density > 1e-6) & (second > 1e-8)
        density, second, fourth = np.where(real, [density, second, fourth], np.array([1, 0.3, 0.25])[:, None, None])
        return np.array([density * real, np.sqrt(second / density), np.clip(fourth * density / second**2, 1.85, 50)])

    def shell_shape(x):
        """∫ r⁻³ dl between r = 1 and 2."""
        near, far = (np.sqrt(np.maximum(r**2 - x[:, None] ** 2, 0)) for r in (1, 2))
        return (far - near) * ((x[:, None] ** 2 + (near + (far - near) * nodes) ** 2) ** -1.5 @ weights)[:, None]

    match = np.array([0.5])
    shell = (raw_moments(match, 2.0) - raw_moments(match, 1.0))[0] * shell_shape(x) / shell_shape(match)
    shell = shell, shell * shell_sigma**2, 6 * shell * shell_sigma**4
    return {"satellites": reduced(*inside), "splashback": reduced(*shell)} | {
        name: reduced(*convolve(name)) for name in ("slow", "fast")
    }


def _enclosed(density, sigma, kurtosis):
    """The number inside x and inside ±V, over (x, c, V)."""
    _, ln_scale, power = (np.asarray(x)[..., None] for x in dynamics.generalized_gaussian(sigma, kurtosis))
    kept = gammainc(1 / power, np.exp(np.minimum(power * (LN_DEPTH - ln_scale), 50)))
    rings = (2 * np.pi * np.exp(2 * LN_X)[:, None] * density)[..., None]
    return cumulative_trapezoid(rings * kept, LN_X, axis=0, initial=0)


def _look_up(table, *axes):
    places = jnp.broadcast_arrays(*[(x - grid[0]) / (grid[1] - grid[0]) for x, grid in axes])
    return map_coordinates(table, places, order=1, mode="nearest")


def _halo(rows, model, tables):
    masses = (np.arange(len(LOG_M))[None], np.arange(2))
    names = ("ln_c", "radius", "speed", "ln_haloes")
    halo = {name: _look_up(tables[name], (rows["z"], tables["z"]), masses) for name in names}
    halo["radius"] /= rows["stretch"]
    for name in ("log_l", "log_l_min"):
        halo[name] = rows[name] - model.k_correction.luminosity_evolution * (rows["z"] - 0.1) / 2.5
    halo["brighter"] = _look_up(tables["brighter"], (halo["log_l"], LOG_L), masses)
    halo["satellites"] = _look_up(tables["brighter"], (halo["log_l_min"], LOG_L), masses) - halo["brighter"]
    median, scatter = galaxies.central_luminosity(LOG_M, model.clf), galaxies.central_scatter(LOG_M, model.clf)
    ln_fainter, ln_below_limit = (
        jax.scipy.special.log_ndtr((halo[x] - median) / scatter) for x in ("log_l", "log_l_min")
    )
    halo["ln_no_veto"] = jnp.logaddexp(ln_fainter + jnp.log1p(-rows["overlooked"]), jnp.log(rows["overlooked"]))
    halo["central"] = -jnp.expm1(ln_below_limit - ln_fainter) * jnp.exp(ln_fainter - halo["ln_no_veto"])

    interlopers = model.interlopers
    halo["field"] = (
        rows["field"]
        * 10 ** (interlopers.eta_1 * (rows["log_l"] - 10.3))
        * ((1 + rows["z"]) / 1.1) ** interlopers.eta_2
    )
    x, mass = rows["log_l"] - 10.3, LOG_M - 12.5
    width_trend = interlopers.infall_width_luminosity_slope * x + interlopers.infall_width_luminosity_curvature * x**2
    halo["width"] = 10 ** (interlopers.log_infall_width + interlopers.infall_width_slope * mass + width_trend)
    trend = (
        interlopers.infall_luminosity_slope * x
        + interlopers.infall_luminosity_curvature * x**2
        + interlopers.infall_mass_slope * mass
    )
    halo["infall"] = 100 * interlopers.infall * rows["infall_scale"] * 10**trend / halo["width"] / np.pi
    fraction, boost = interlopers.clump_fraction, 10**interlopers.log_clump_boost
    sparse = 1 / (1 - fraction + fraction * boost)
    # Each component's fraction of its kind of primary, and its background's rate.
    return halo, [(1 - fraction, sparse), (fraction, boost * sparse), (FRACTIONS["slow"], 1), (FRACTIONS["fast"], 1)]


@jax.jit
@jax.numpy_rank_promotion("allow")
def _pair_terms(rows, model, tables):
    halo, environments = _halo(rows, model, tables)
    density = {}
    for name, profile in tables["profiles"].items():
        axes = (jnp.log(rows["r_p"] / halo["radius"]), LN_X), (halo["ln_c"], tables["ln_c_grid"])
        surface, sigma, kurtosis = (_look_up(table, *axes) for table in profile)
        variance = (sigma * halo["speed"]) ** 2
        blurred = variance + rows["error"] ** 2
        moments = blurred**0.5, 3 + (kurtosis - 3) * (variance / blurred) ** 2
        ln_p = dynamics.velocity_logpdf(rows["velocity"], *moments)
        density[name] = surface / halo["radius"] ** 2 * jnp.exp(ln_p)
        if name == "satellites":
            offset_squared = 2 * (dynamics.velocity_logpdf(0.0, *moments) - ln_p)
    slow = jnp.exp(-((offset_squared / 1.3**2) ** 2))
    central_factors = {"satellites": 0, "slow": slow / FRACTIONS["slow"], "fast": (1 - slow) / FRACTIONS["fast"]}
    infall = halo["infall"] / (1 + (rows["velocity"] / halo["width"]) ** 2)
    ring, terms = 2 * np.pi * rows["r_p"] * rows["completeness"], []
    for (_, rate), name in zip(environments, PROFILES, strict=True):
        total = halo["satellites"] * (density[name] + model.splashback.splashback * density["splashback"])
        total += halo["field"] * (rate * 10**model.interlopers.log_eta_0 + infall)
        terms += [jnp.log(ring * total), halo["central"] * density["satellites"] * central_factors[name] / total]
    return jnp.stack(terms, 1)


def _components(rows, model, tables):
    """Each component's ln w, its Poisson mean, and the probability that the central is a secondary."""
    halo, environments = _halo(rows, model, tables)
    inside = {}
    for name, table in tables["enclosed"].items():
        # The table has no redshift errors. Their small effect is taken at a typical radius.
        along_c, middle = (halo["ln_c"], tables["ln_c_grid"]), jnp.minimum(0.6 * rows["outer"] / halo["radius"], 0.6)
        sigma, kurtosis = (_look_up(x, (jnp.log(middle), LN_X), along_c) for x in tables["profiles"][name][1:])
        blurred, sharp = (
            dynamics.velocity_fraction(rows["depth"], *dynamics.add_velocity_error(halo["speed"] * sigma, kurtosis, x))
            for x in (rows["rms_error"], 0.0)
        )
        axes = along_c, (jnp.log(rows["depth"] / halo["speed"]), LN_DEPTH)
        inner, outer = (_look_up(table, (jnp.log(rows[r] / halo["radius"]), LN_X), *axes) for r in ("inner", "outer"))
        inside[name] = rows["completeness"] * (outer - inner) * blurred / sharp

    infall = halo["infall"] * 2 * halo["width"] * jnp.arctan(rows["depth"] / halo["width"])
    background = 10**model.interlopers.log_eta_0 * 2 * rows["depth"]
    field = rows["completeness"] * halo["field"] * np.pi * (rows["outer"] ** 2 - rows["inner"] ** 2)

    disc = rows["disc"] / halo["radius"]
    typical = (jnp.log(jnp.clip(0.56 * disc, 2e-3, 0.6)), LN_X), (halo["ln_c"], tables["ln_c_grid"])
    colliding = np.pi * jnp.minimum(disc, 1) ** 2 * _look_up(tables["profiles"]["satellites"][0], *typical)

    def ln_kept(competitors):
        return jnp.log1p(-rows["collided"] * competitors * colliding / (2 + competitors * colliding))

    brightest = halo["ln_haloes"] - (1 - rows["overlooked"]) * halo["brighter"] + rows["tilt"] * tables["bias"]
    central = brightest + galaxies.ln_central_clf(halo["log_l"], LOG_M, model.clf) + ln_kept(halo["satellites"])
    satellite = brightest + galaxies.ln_satellite_clf(halo["log_l"], LOG_M, model.clf) + halo["ln_no_veto"]
    satellite += ln_kept(halo["central"] + 0.35 * halo["satellites"]) + model.misfit.satellite_misfit
    ln_total = jax.nn.logsumexp(jnp.hstack([central, satellite]), 1, keepdims=True)
    for (fraction, rate), name in zip(environments, PROFILES, strict=True):
        members = inside[name] + model.splashback.splashback * inside["splashback"]
        ln_weight = jnp.log(fraction) + (central if name == "satellites" else satellite) - ln_total
        has_central = None if name == "satellites" else halo["central"] * inside["satellites"]
        yield ln_weight, field * (rate * background + infall) + halo["satellites"] * members, has_central


@jax.jit
@jax.numpy_rank_promotion("allow")
def _primary_terms(rows, model, tables):
    sums = rows["sums"][:, 0] if "sums" in rows else jnp.zeros((1, 8, 1))
    terms, ln_signs = [], [0, *(rows[f"ln_signs_{name}"] for name in CLASSES)]
    for index, (ln_weight, mean, has_central) in enumerate(_components(rows, model, tables)):
        term = ln_weight - mean + sums[:, 2 * index] + ln_signs[index]
        terms.append(term if has_central is None else term + jnp.log(1 - has_central + sums[:, 2 * index + 1]))
    return jax.nn.logsumexp(jnp.hstack(terms), 1)


@jax.jit
@jax.numpy_rank_promotion("allow")
def _mean_number(rows, model, tables):
    components = _components(rows, model, tables)
    return sum(jnp.exp(ln_w) * (mean if single is None else mean + single) for ln_w, mean, single in components).sum(1)
