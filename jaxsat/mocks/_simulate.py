"""From a survey and a model to a galaxy catalogue."""

from collections.abc import Mapping

import numpy as np
from astropy.table import Table
from pydantic import Field

from jaxsat.dynamics import ConstantAnisotropy
from jaxsat.errors import InputError
from jaxsat.halos import BaryonModel
from jaxsat.io import check_against_header
from jaxsat.mocks._distribution_function import DistributionFunction
from jaxsat.mocks._exclusion import apply_exclusion
from jaxsat.mocks._halo_catalog import HaloCatalog
from jaxsat.mocks._light_cone import draw_clustered_haloes, draw_scattered_haloes
from jaxsat.mocks._nbody import repeat_box
from jaxsat.mocks._observation import Galaxies, observe_galaxies
from jaxsat.mocks._occupation import draw_occupants
from jaxsat.mocks._orbits import draw_orbits
from jaxsat.mocks._subhaloes import HaloSystems, draw_rotations
from jaxsat.mocks._universe import LOG_M, Universe
from jaxsat.model import NUISANCE_PARAMETERS, Ingredients, Kinematics, Model, fiducial_parameters, physical_parameters
from jaxsat.settings import Settings, check_seed
from jaxsat.survey import Survey

# Even haloes placed at random put whole groups into a cone. Fixing their clumping at zero would bias σ8 high.
_BACKGROUND = ("log_eta_0", "eta_1", "eta_2", "clump_fraction", "log_clump_boost")
# The likelihood's values for `simulate_unclustered`, whose only interlopers are that background.
UNCLUSTERED = {name: fiducial_parameters()[name] for name in NUISANCE_PARAMETERS if name not in _BACKGROUND}
UNCLUSTERED |= dict.fromkeys(["infall", "splashback", "isolation", "luminosity_evolution"], 0.0) | vars(Kinematics())


class Effects(Settings):
    """What a mock has that the likelihood only approximates. Switch them off to see what each one does.

    Args:
        clustering: Whether haloes cluster and move.
        distribution_function: Whether velocities come from a distribution function, and not from the Jeans moments.
        ranked_subhaloes: Whether brighter satellites take the subhaloes of higher rank, and not random ones.
        collided: The fraction of close pairs that lose one redshift.
    """

    clustering: bool = True
    distribution_function: bool = True
    ranked_subhaloes: bool = True
    collided: float = Field(default=0.6, ge=0, le=1)


def simulate(
    survey: Survey,
    parameters: Mapping[str, float] | None = None,
    seed: int = 0,
    *,
    baryons: str | BaryonModel = "eagle",
    ingredients: Ingredients | None = None,
    effects: Effects | None = None,
    haloes: HaloCatalog | None = None,
    subhaloes: HaloCatalog | None = None,
    match_abundance: bool = False,
) -> Table:
    """Simulate a flux-limited galaxy catalogue.

    Args:
        survey: The footprint, the flux limit and the observational errors.
        parameters: The true values, by name. Those left out take their fiducial values.
        seed: The random seed, 0 or more.
        baryons: A baryon model, or "eagle", "none" or "extreme".
        ingredients: Components to replace, as in a fit. Interlopers are not drawn from theirs: they arise from the
            haloes' clustering. With a β that varies with radius, velocities follow the Jeans moments.
        effects: Which effects to include.
        haloes: N-body haloes from `read_haloes`. Satellites then sit on subhaloes, and follow the model only in
            hosts that have too few.
        subhaloes: Each host takes the subhaloes of a halo of similar mass in this catalogue, and the orbits have no
            true parameters.
        match_abundance: Give the N-body hosts the model's mass function, and add those too light for the box.

    Returns:
        A table with the columns ra, dec, z and mag, and the true halo, log_m, central and z_true. `meta["truth"]`
        holds the parameters.
    """
    check_seed(seed)
    rng, effects = np.random.default_rng(seed), effects or Effects()
    if match_abundance and not haloes:
        raise InputError("--match-abundance (match_abundance=True) needs N-body hosts: give --haloes too")
    if haloes:
        haloes.check_box_is_filled()
        if not match_abundance:
            check_against_header(haloes.cosmology, parameters or {})
    model = Model.of(baryons, parts=ingredients)
    truth = physical_parameters({**(haloes.cosmology if haloes else {}), **(parameters or {})}, model)
    model, distribution = model.at(truth), None
    if effects.distribution_function and isinstance(model.anisotropy, ConstantAnisotropy):
        distribution = DistributionFunction(float(model.anisotropy.beta), model.profile)
    universe = Universe(model)
    systems = HaloSystems(haloes, model.cosmo) if haloes else None
    if systems:
        hosts, rows = repeat_box(systems, survey, universe, match_abundance, rng)
    elif effects.clustering:
        hosts = apply_exclusion(draw_clustered_haloes(survey, universe, rng), universe, rng)
    else:
        hosts = draw_scattered_haloes(survey, universe, rng)

    halo, log_l, central = occupants = draw_occupants(
        hosts.log_m, hosts.log_l_limit, universe.compute_redshift(hosts.position), universe, rng
    )
    log_m, position = hosts.log_m[halo], hosts.position[halo]
    offset, motion = np.zeros((2, len(halo), 3))
    offset[~central], motion[~central] = draw_orbits(log_m[~central], position[~central], universe, distribution, rng)
    if subhaloes:
        systems = HaloSystems(subhaloes, model.cosmo)
        rows = systems.draw_templates(hosts.log_m, rng)
        undefined = vars(model.anisotropy) | vars(model.profile) | vars(model.kinematics)
        truth = {name: value for name, value in truth.items() if name not in undefined}
    if systems:
        index, offsets, velocities = systems.assign_subhaloes(
            occupants, rows, None if effects.ranked_subhaloes else rng
        )
        if subhaloes or match_abundance:
            z = universe.compute_redshift(position[index])
            length, speed = systems.compute_scales(
                rows[halo[index]], log_m[index], universe.compute_virial_radius(log_m[index], z), z
            )
            offsets, velocities = offsets * length, velocities * speed
        if subhaloes:
            offsets, velocities = map(draw_rotations(halo[index], rng).apply, (offsets, velocities))
        offset[index] = offsets
        motion[index] = velocities * np.interp(log_m[index], LOG_M, universe.baryon_correction)[:, None]
    galaxies = Galaxies(position + offset, hosts.velocity[halo] + motion, log_l, halo, log_m, central)
    catalog = observe_galaxies(galaxies, survey, universe, effects.collided, rng)
    if not len(catalog):
        raise InputError(
            "the mock has no galaxy: check the survey's footprint and magnitude_limit, and the haloes' masses"
        )
    catalog.meta["truth"] = truth
    return catalog


def simulate_unclustered(
    survey: Survey,
    parameters: Mapping[str, float] | None = None,
    seed: int = 0,
    *,
    ingredients: Ingredients | None = None,
) -> Table:
    """`simulate` with every effect and the baryons off: a quick catalogue that the likelihood describes well.

    Args:
        survey: The footprint, the flux limit and the observational errors.
        parameters: The true values, by name.
        seed: The random seed, 0 or more.
        ingredients: Components to replace.
    """
    effects = Effects(clustering=False, distribution_function=False, collided=0)
    return simulate(survey, parameters, seed, baryons="none", ingredients=ingredients, effects=effects)
