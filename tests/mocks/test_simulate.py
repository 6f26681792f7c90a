import json

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis.strategies import floats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.special import spherical_jn

from jaxsat.cli import main
from jaxsat.cosmology import Cosmology, growth_factor, linear_power
from jaxsat.dynamics import radial_moments
from jaxsat.errors import InputError
from jaxsat.galaxies import GeneralizedNFWTracers
from jaxsat.halos import nfw_mass_shape, virial_velocity
from jaxsat.likelihoods import LuminosityFunctionLikelihood
from jaxsat.likelihoods.tables._cosmic_variance import compute_density_variance
from jaxsat.mocks import read_haloes, simulate
from jaxsat.mocks._distribution_function import DistributionFunction
from jaxsat.mocks._exclusion import apply_exclusion
from jaxsat.mocks._light_cone import draw_clustered_haloes
from jaxsat.mocks._universe import LOG_M, Universe, find_nearest_index
from jaxsat.model import Model
from jaxsat.sky import find_larger_neighbours
from jaxsat.survey import Survey, fiducial_distance, read_catalog, select


@settings(max_examples=6)
@given(floats(-0.5, 0.35), floats(0.8, 1.4), floats(1, 3), floats(0.5, 8))
def test_the_distribution_function_has_the_jeans_moments(beta, gamma, scale_ratio, y):
    radial, tangential = DistributionFunction(beta, GeneralizedNFWTracers(gamma, scale_ratio)).draw(
        np.full(200_000, y), np.random.default_rng(0)
    )
    unit = virial_velocity(13.0, 1.0) ** 2 * 10 / nfw_mass_shape(10.0)
    second, fourth = radial_moments(y / 10, 13.0, 1.0, 10.0, beta, gamma, scale_ratio)
    assert_allclose([np.mean(radial**2), np.mean(radial**4)], [second / unit, fourth / unit**2], rtol=0.04)
    assert_allclose(1 - np.mean(tangential**2) / np.mean(radial**2) / 2, beta, atol=0.025)


def test_orbits_without_a_distribution_function_are_refused():
    with pytest.raises(InputError, match="with gamma = 0, scale_ratio = 2: lower beta"):
        DistributionFunction(0.8, GeneralizedNFWTracers(0.0, 2.0))


def test_haloes_have_their_bias_fall_together_and_exclude_each_other():
    universe, rng = Universe(Model.of()), np.random.default_rng(0)
    near = {"redshift_range": (0.02, 0.06), "lf_redshift_range": (0.02, 0.06)}
    survey = Survey(preset="sdss", footprint=[(0, 360, -90, 90)], magnitude_limit=15.5, **near)
    haloes = draw_clustered_haloes(survey, universe, rng)
    inside = np.linalg.norm(haloes.position, axis=1) < 170
    ranges = (12.2, 12.5), (13.0, 13.7), (13.7, 16)
    kinds = [inside & (haloes.log_m > low) & (haloes.log_m < high) for low, high in ranges]
    everywhere = rng.uniform(-170, 170, (600_000, 3))

    def overdensity(position):
        """In cubes of 40 Mpc/h that lie wholly in the sphere, on a sliding lattice."""
        return KDTree(position).query_ball_point(centres, 20, p=np.inf, return_length=True)

    centres = everywhere[np.linalg.norm(everywhere, axis=1) < 135][:3000]
    tracer = inside & (haloes.log_m > 12.5) & (haloes.log_m < 13)
    field, *counts = (overdensity(haloes.position[rows]) for rows in (tracer, *kinds))
    found = np.array([np.cov(field, x)[0, 1] / x.mean() for x in counts])
    bias = np.array([universe.bias[20, find_nearest_index(LOG_M, haloes.log_m[rows])].mean() for rows in kinds])
    assert bias[2] > 2 * bias[0]
    assert_allclose(found[1:] / found[0], bias[1:] / bias[0], rtol=0.15)

    one, other = KDTree(haloes.position[kinds[1]]).query_pairs(10, output_type="ndarray").T
    gap, speed = (x[kinds[1]][one] - x[kinds[1]][other] for x in (haloes.position, haloes.velocity))
    assert -500 < np.mean(np.sum(gap * speed, 1) / np.linalg.norm(gap, axis=1)) < -100

    def overlapping(haloes):
        z = universe.compute_redshift(haloes.position)
        radius = universe.compute_virial_radius(haloes.log_m, z) * (1 + z)
        return len(find_larger_neighbours(KDTree(haloes.position), haloes.log_m, 0.99 * radius)[0])

    assert overlapping(apply_exclusion(haloes, universe, rng)) < overlapping(haloes) / 100


def test_the_variance_of_a_whole_sky_survey_is_that_of_a_sphere():
    survey = Survey(preset="sdss", footprint=[(0, 360, -90, 90)], redshift_range=(0.005, 0.04))
    radius, k = float(fiducial_distance(0.04)), np.geomspace(1e-4, 1, 2000)
    power = np.asarray(linear_power(k, 0.0, Cosmology()) * growth_factor(0.03, Cosmology()) ** 2)
    expected = np.trapezoid(k**2 * power * (3 * spherical_jn(1, k * radius) / (k * radius)) ** 2, k) / (2 * np.pi**2)
    assert_allclose(compute_density_variance(0.04 * np.linspace(0, 1, 100_000) ** (1 / 3), survey), expected, rtol=0.05)


def test_the_mock_command_writes_what_fit_reads(tmp_path):
    (tmp_path / "survey.toml").write_text(
        'preset = "sdss"\nfootprint = [[0, 20, -8, 8]]\n[columns]\nredshift = "Z_OBS"\nredshift_error = "dz"\n'
    )
    (tmp_path / "truth.toml").write_text("omega_m = 0.26\nb_0 = -1.3\n")
    arguments = [
        "mock",
        "--survey",
        tmp_path / "survey.toml",
        "--parameters",
        tmp_path / "truth.toml",
        "--out",
        tmp_path / "out",
    ]
    for status in (0, 1):
        with pytest.raises(SystemExit) as caught:
            main(list(map(str, arguments)))
        assert (caught.value.code or 0) == status
    survey, truth = (
        Survey.from_file(tmp_path / "out/survey.toml"),
        json.loads((tmp_path / "out/truth.json").read_text()),
    )
    expected = Survey.from_file(tmp_path / "survey.toml").model_copy(update={"simulated": True})
    assert (survey, truth["omega_m"]) == (expected, 0.26)
    catalog, again = read_catalog(tmp_path / "out/galaxies.csv.gz", survey), simulate(survey, truth)
    assert_allclose(catalog.redshift, again["z"].filled(np.nan)[catalog.row], atol=1e-7)
    assert_array_equal(Table.read(tmp_path / "out/haloes.csv.gz", format="ascii.csv")["halo"], again["halo"])

    sample = select(catalog, survey)
    assert_allclose(sample.collided, 0.6, atol=0.1)
    galaxies = LuminosityFunctionLikelihood(sample.luminosity_function, survey)
    assert -2 * galaxies(Model.of().at(truth)) < 30 < -2 * galaxies(Model.of().at(truth | {"log_l0": 9.77}))


@pytest.fixture(scope="module")
def box():
    """Hosts of 1e13 M☉/h at rest, each with 30 subhaloes that move at 700 km/s along x."""
    rng, hosts = np.random.default_rng(0), 400
    parent = np.r_[np.full(hosts, -1), np.repeat(np.arange(hosts), 30)]
    position = rng.uniform(0, 100, (hosts, 3))[np.where(parent < 0, np.arange(len(parent)), parent)]
    position = (position + (parent >= 0)[:, None] * rng.uniform(-0.15, 0.15, position.shape)) % 100
    columns = {"ID": np.arange(len(parent)), "PID": parent, "Mvir": np.where(parent < 0, 1e13, 2e10)}
    speeds = {"VX": 700.0 * (parent >= 0), "VY": 0.0 * parent, "VZ": 0.0 * parent}
    return Table(columns | dict(zip("XYZ", position.T, strict=True)) | speeds)


@pytest.mark.parametrize("with_parents", [True, False])
def test_satellites_sit_on_a_users_subhaloes(box, tmp_path, with_parents):
    table = box if with_parents else box[[name for name in box.colnames if name != "PID"]]
    rows = "\n".join(" ".join(map(str, row)) for row in table)
    header = "#Om = 0.279000; Ol = 0.721000; h = 0.701000\n#Box size: 100.000000 Mpc/h"
    (tmp_path / "out.list").write_text(f"#{' '.join(table.colnames)}\n#a = 1.000000\n{header}\n{rows}\n")
    survey = Survey(preset="sdss", footprint=[(-5, 5, -5, 5)], redshift_error=0)
    catalog = simulate(survey, haloes=read_haloes(tmp_path / "out.list"), baryons="none")
    assert catalog.meta["truth"]["omega_m"] == 0.279
    assert_allclose(catalog["log_m"], 13)
    central_z = np.full(catalog["halo"].max() + 1, np.nan)
    central_z[catalog["halo"][catalog["central"]]] = catalog["z_true"][catalog["central"]]
    satellites = catalog[~catalog["central"]]
    velocity = 299792.458 * (satellites["z_true"] - central_z[satellites["halo"]]) / (1 + satellites["z_true"])
    assert np.isfinite(velocity).sum() > 50
    assert_allclose(velocity[np.isfinite(velocity)], 700, atol=30)


@pytest.mark.parametrize(
    ("change", "size", "message"),
    [({}, None, "box size is unknown"), ({"Mvir": 13.0}, 100, "not their logarithms"), ({}, 0.1, "do not fit a box")],
)
def test_bad_haloes_name_the_cause(box, change, size, message):
    with pytest.raises(InputError, match=message):
        read_haloes(
            {name: np.full(len(box), change[name]) if name in change else box[name] for name in box.colnames}, size
        )
