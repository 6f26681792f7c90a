import json

import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from helpers.commands import run_command
from jaxsat.abundance import (
    Cuts,
    Simulation,
    count_satellites,
    pipeline,
    read_counts,
)
from jaxsat.cosmology import Cosmology
from jaxsat.emulator import load_emulator
from jaxsat.errors import InputError

SIMULATION = Simulation(omega_m=0.34, omega_b=0.0456, h=0.7, z=0.5, box_size=200)


@pytest.fixture(scope="module")
def snapshot():
    """Haloes in a row along one edge of the box, and subhaloes out to 1.5 R200c, the first of each at the centre."""
    rng, hosts, subhaloes_per_host = np.random.default_rng(2), 12, 40
    mass = np.geomspace(5e13, 1e15, hosts)
    density = 200 * 2.775e11 * (0.34 * 1.5**3 + 0.66)
    radius = 1.5 * np.cbrt(3 * mass / (4 * np.pi * density))
    host, central = (
        np.repeat(np.arange(hosts), subhaloes_per_host),
        np.arange(hosts * subhaloes_per_host) % subhaloes_per_host == 0,
    )
    distance = np.where(central, 0, rng.choice([0.2, 0.7, 0.99, 1.01, 1.5], len(host)))
    centres = np.c_[15.0 * np.arange(hosts), np.zeros((hosts, 2))]
    offsets = stats.uniform_direction(3).rvs(len(host), random_state=rng) * (distance * radius[host])[:, None]
    stars = np.where(central, 1e12, 10 ** rng.uniform(10, 11.3, len(host)) * (mass[host] / 1e14) ** 0.5)
    ids = 2**60 + np.arange(hosts)
    haloes = Table({"id": ids, "M200c": mass} | dict(zip("xyz", centres.T, strict=True)))
    subhaloes = Table(
        {"host_id": ids[host], "Mstar": stars, "mass": 8 * stars, "Vpeak": 400 * (stars / 1e11) ** 0.3}
        | dict(zip("xyz", (centres[host] + offsets).T % 200, strict=True))
    )
    return (
        haloes,
        subhaloes,
        lambda is_selected, max_distance=1: np.bincount(host, is_selected & ~central & (distance < max_distance)),
    )


def count_with_cuts(*tables, **cuts):
    return count_satellites(*tables, simulation=SIMULATION, cuts=Cuts(**{"min_satellites": 0} | cuts))


def test_each_cut_counts_what_lies_inside_the_radius(snapshot):
    haloes, subhaloes, expected = snapshot
    for select, is_selected in {
        "stellar_mass": subhaloes["Mstar"] / 0.7 > 2e11 * 0.8,
        "total_mass": subhaloes["mass"] / 0.7 > 1e12 / 0.8,
        "v_peak": subhaloes["Vpeak"] > 400,
    }.items():
        actual = count_with_cuts(haloes, subhaloes, select=select)
        assert_array_equal(actual.count, expected(is_selected))
        assert_allclose(actual.mass, haloes["M200c"] / 0.7)
    matched = count_with_cuts(haloes, subhaloes, select="matched_v_peak")
    assert_allclose(matched.metadata["threshold"], 400 * (2 * 0.8 * 0.7) ** 0.3, rtol=0.03)


def test_the_halo_mass_cut_scales_with_the_baryon_fraction(snapshot):
    mass = snapshot[0]["M200c"] / 0.7
    assert_allclose(count_with_cuts(*snapshot[:2], min_mass=3e14).mass, mass[mass > 0.8 * 3e14])


@pytest.mark.filterwarnings("ignore::jaxsat.emulator.ExtrapolationWarning")
def test_the_compare_command_rescales_the_emulators_threshold(snapshot, tmp_path):
    haloes, subhaloes, count_expected = snapshot
    thresholds = {"faint": 1e10, "middle": 1e11, "bright": 2e11}
    for name, threshold in thresholds.items():
        cuts = Cuts(threshold=threshold, min_satellites=0)
        pipeline.count(haloes, subhaloes, tmp_path / name, simulation=SIMULATION, cuts=cuts, quiet=True)
    assert (
        run_command(
            "abundance",
            "compare",
            *(tmp_path / name for name in thresholds),
            "--sigma-8",
            0.8,
            "--out",
            tmp_path / "out",
        )
        == 0
    )
    faint, middle, bright = json.loads((tmp_path / "out" / "summary.json").read_text())["runs"]
    relation = load_emulator("200c")(Cosmology(0.34, 0.0456, 0.7, sigma_8=0.8), 0.5)
    emulated = np.sum(relation.amplitude * (haloes["M200c"].data / 0.7 / 5e14) ** relation.slope)
    for row, factor in ((faint, 31), (bright, 1)):
        total = count_expected(subhaloes["Mstar"] / 0.7 > 0.8 * thresholds[row["label"]]).sum()
        assert_allclose(row["ratio_to_emulator"], total / (factor * emulated), rtol=1e-5)
    assert "ratio_to_emulator" not in middle
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {"convergence", "mass_range"}
    assert run_command("abundance", "compare", tmp_path / "out", "--out", tmp_path / "other") == 1


def test_other_layouts_give_the_same_counts(snapshot):
    haloes, subhaloes, expected = snapshot
    is_selected, satellites = subhaloes["Vpeak"] > 400, subhaloes[subhaloes["Mstar"] != 1e12]
    by_id = count_with_cuts(haloes["id", "M200c"], satellites["host_id", "Vpeak"][::-1], select="v_peak")
    assert_array_equal(by_id.count, expected(is_selected, np.inf))
    one_table = {name: np.r_[haloes[name], satellites[name]] for name in "xyz"} | {
        "M200c(40)": np.r_[haloes["M200c"], np.zeros(len(satellites))],
        "Vpeak": np.r_[np.full(len(haloes), 2000), satellites["Vpeak"]],
    }
    parents = {"id": np.arange(len(one_table["x"])), "upid": np.r_[[-1] * len(haloes), satellites["host_id"] - 2**60]}
    for table in (one_table, one_table | parents):
        assert_array_equal(count_with_cuts(table, select="v_peak").count, expected(is_selected))


def test_the_count_command_applies_the_mass_cut_and_feeds_the_fit(snapshot, tmp_path):
    haloes, subhaloes, expected = snapshot
    haloes.write(tmp_path / "haloes.fits")
    subhaloes.write(tmp_path / "subhaloes.csv")
    options = "--omega-m=0.34", "--omega-b=0.0456", "--h=0.7", "--z=0.5", "--box-size=200", f"--out={tmp_path}/run"
    assert run_command("abundance", "count", tmp_path / "haloes.fits", tmp_path / "subhaloes.csv", *options) == 0
    counts, actual = expected(subhaloes["Mstar"] / 0.7 > 1.6e11), read_counts(tmp_path / "run" / "counts.csv", h=0.7)
    first = np.argmax(counts >= 8)
    assert first > 0
    assert_allclose([actual.mass, actual.count], [haloes["M200c"][first:] / 0.7, counts[first:]])


def test_stated_units_are_converted_or_refused(snapshot):
    haloes, subhaloes = snapshot[0].copy(), snapshot[1].copy()
    expected = count_with_cuts(haloes, subhaloes)
    haloes["M200c [1e10 M_sun/h]"] = haloes.columns.pop("M200c") / 1e10
    subhaloes["log Mstar (log Msun/h)"] = np.log10(subhaloes.columns.pop("Mstar"))
    for axis in "xyz":
        subhaloes[f"{axis} [h^-1 ckpc]"] = 1000 * subhaloes.columns.pop(axis)
    actual = count_with_cuts(haloes, subhaloes)
    assert_allclose([actual.mass, actual.count], [expected.mass, expected.count])
    haloes["x"].unit = "Mpc"
    with pytest.raises(InputError, match="is in Mpc, and is read in Mpc/h"):
        count_with_cuts(haloes, subhaloes)


def test_positions_in_kpc_are_refused(snapshot):
    haloes = snapshot[0].copy()
    haloes["x"] *= 1000
    with pytest.raises(InputError, match="kpc"):
        count_with_cuts(haloes, snapshot[1])
