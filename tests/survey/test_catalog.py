import gzip

import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

from jaxsat.errors import InputError
from jaxsat.sky import compute_unit_vectors
from jaxsat.survey import Survey, log_luminosity, read_catalog, select

SURVEY = Survey(preset="sdss")
CSV = "ra,dec,z,mag\n150.5,2.25,0.05,17.1\n151.5,-1.5,,16.25\n200.0,30.0,0.125,15.0\n"
ROWS = [[150.5, 2.25, 0.05, 17.1], [151.5, -1.5, np.nan, 16.25], [200.0, 30.0, 0.125, 15.0]]
TEXTS = {
    "plain": CSV,
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "spaces": "# " + CSV.replace(",,", ",nan,").replace(",", "  "),
    "capitals": CSV.upper(),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title": "My galaxies, with ra and dec\n\n" + CSV,
    "skyserver": "#Table1\n" + CSV.replace(",,", ",null,"),
    "empty rows": CSV.replace("\n", "\n\n,,,\n"),
    "sentinel": CSV.replace(",,", ",-9999,"),
    "units in the header": CSV.replace("ra,dec,z,mag", '"RA (deg)","Dec [deg]",z,r (mag)'),
    "padding": CSV.replace(",", " , "),
}


def get_rows(catalog):
    return np.c_[catalog.ra, catalog.dec, catalog.redshift, catalog.magnitude]


def create_table():
    return Table([MaskedColumn(x, mask=np.isnan(x)) for x in np.transpose(ROWS)], names=["ra", "dec", "z", "mag"])


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(tmp_path, name):
    (tmp_path / "a.csv").write_bytes(TEXTS[name].encode())
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(TEXTS[name].encode()))
    for file in ("a.csv", "a.txt.gz"):
        assert_allclose(get_rows(read_catalog(tmp_path / file, SURVEY)), ROWS)


@pytest.mark.filterwarnings("ignore:table path")
@pytest.mark.parametrize("format", ["fits", "ascii.ecsv", "hdf5", "votable", "ascii.ipac", "parquet"])
def test_astropy_formats(tmp_path, format):
    (create_table().filled(np.nan) if format == "hdf5" else create_table()).write(tmp_path / "galaxies", format=format)
    assert_allclose(get_rows(read_catalog(tmp_path / "galaxies", SURVEY)), ROWS)


def test_a_data_frame_and_a_dataset_for_each_column(tmp_path):
    frame = pd.DataFrame(ROWS, columns=create_table().colnames)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("galaxies").update({name: frame[name] for name in frame} | {"version": 2})
    for source in (frame, frame.convert_dtypes(), tmp_path / "a.h5"):
        assert_allclose(get_rows(read_catalog(source, SURVEY)), ROWS)


RA, DEC, Z, MAG = np.transpose(ROWS)
FORMS = {
    "sdss": {"RA": RA, "DEC": DEC, "z": MAG - 0.7, "redshift": Z, "petroMag_r": MAG},
    "gama": {"RAcen": RA, "Deccen": DEC, "Z": np.nan_to_num(Z, nan=0.3), "NQ": [4, 2, 3], "R_PETRO": MAG},
    "desi": {"TARGET_RA": RA, "TARGET_DEC": DEC, "Z": np.nan_to_num(Z, nan=1.4), "ZWARN": [0, 4, 0]}
    | {"FLUX_R": 0.9 * 10 ** (9 - 0.4 * MAG), "MW_TRANSMISSION_R": np.full(3, 0.9)},
    "units": {"ra": RA / 15 * u.hourangle, "dec": np.radians(DEC) * u.rad, "z": Z * 299792458 * u.m / u.s, "r": MAG},
    "negative ra": {"ra": RA - 360, "dec": DEC, "z": Z, "mag": MAG},
    "a second spectrum": {"ra": [*RA, RA[0] + 2e-5], "dec": [*DEC, DEC[0]], "z": [*Z, 0.0501], "mag": [*MAG, MAG[0]]},
}


@pytest.mark.parametrize("name", FORMS)
def test_columns_as_surveys_publish_them(name):
    assert_allclose(get_rows(read_catalog(FORMS[name], SURVEY)), ROWS)


@pytest.mark.parametrize(
    ("name", "convert"), [("M_r", lambda x: 4.76 - 2.5 * x), ("log_L", lambda x: x), ("Luminosity", lambda x: 10**x)]
)
def test_intrinsic_brightness_in_place_of_apparent(name, convert):
    catalog = read_catalog({"ra": RA, "dec": DEC, "z": Z, name: convert(log_luminosity(MAG, Z))}, SURVEY)
    assert_allclose(catalog.magnitude, np.where(np.isnan(Z), SURVEY.magnitude_limit, MAG))


@pytest.mark.parametrize("errors", [[30, 45, 60], [3e4, 4.5e4, 6e4] * u.m / u.s, [30, 45, 60] * (1 + Z) / 299792.458])
def test_redshift_errors_in_any_unit(errors):
    survey = Survey(preset="sdss", columns={"redshift_error": "e"})
    assert_allclose(read_catalog(FORMS["negative ra"] | {"e": errors}, survey).redshift_error, [30, 45, 60])


def test_equal_weights_are_one_over_the_completeness(galaxies, survey):
    complete = galaxies[~galaxies["z"].mask]
    weighted = select(read_catalog(dict(complete) | {"WEIGHT": np.full(len(complete), 1.25)}, survey), survey)
    other = survey.model_copy(update={"completeness": 0.8})
    plain = select(read_catalog(complete, other), other)
    assert_allclose(weighted.primaries.completeness, plain.primaries.completeness)
    assert_allclose(weighted.luminosity_function.density, plain.luminosity_function.density)
    assert_allclose(weighted.overlooked, plain.overlooked)


@pytest.mark.parametrize("decimals", [3, 4, 9])
def test_copied_redshifts_are_distinguished_from_rounded_ones(galaxies, survey, decimals):
    z, sky = galaxies["z"].filled(np.nan).round(decimals), galaxies["ra", "dec", "mag"]
    directions = compute_unit_vectors(sky["ra"].data, sky["dec"].data)
    read_catalog(dict(sky) | {"z": z}, survey)
    pairs = KDTree(directions).query_pairs(np.radians(55 / 3600), output_type="ndarray")
    lost = np.isin(np.arange(len(z)), pairs[::2, 1])
    clean = read_catalog(dict(sky) | {"z": np.where(lost, np.nan, z)}, survey)
    z[lost] = z[~lost][KDTree(directions[~lost]).query(directions[lost])[1]]
    with pytest.raises(InputError, match="copied from a neighbour"):
        read_catalog(dict(sky) | {"z": z}, survey)
    flagged = Survey(**survey.model_dump() | {"columns": {"redshift_warning": "collided"}})
    assert_allclose(get_rows(read_catalog(dict(sky) | {"z": z, "collided": lost}, flagged)), get_rows(clean))


def test_big_endian_columns_of_one_element_rows():
    columns = {
        name: np.c_[x].astype(">f8") for name, x in zip(create_table().colnames, np.transpose(ROWS), strict=True)
    }
    assert_allclose(get_rows(read_catalog(columns, SURVEY)), ROWS)


def test_unusable_rows_are_counted(tmp_path):
    extra = "#a note\n#N/A,2,0.1,17\n10,2,0.1,17\n160,2,0.1,-9999\n161,2,0.1,18\n162,2,-0.001,17\n150.5,2.25,,17.1\n"
    (tmp_path / "a.csv").write_text(CSV + extra)
    catalog = read_catalog(tmp_path / "a.csv", SURVEY)
    assert_allclose(get_rows(catalog), ROWS)
    assert list(catalog.dropped.values()) == [1] * 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.remove_column("z"), "no redshift column"),
        (lambda t: t.add_column(t["z"], name="Redshift"), "several redshift columns"),
        (lambda t: t.update({name: np.radians(t[name]) for name in ("ra", "dec")}), "radians"),
        (lambda t: t.update({"ra": t["ra"] / 15}), "hours"),
        (lambda t: t.update({"z": t["z"] * 3e5}), "cz"),
        (lambda t: t.update({"ra": t["ra"] - 140}), "no galaxy lies inside the footprint"),
        (lambda t: t.update({"weight": [0.5, 0.6, 0.7]}), "one over each galaxy's completeness"),
        (lambda t: setattr(t["ra"], "unit", "Mpc"), "is in Mpc"),
        (lambda t: t.update({"mag": t["mag"] + 10}), "no usable galaxy"),
        (lambda t: t.update({"mag": ["17", "faint", "16"]}), "'faint' in row 2"),
        (lambda t: t.remove_rows([0, 1, 2]), "0 rows"),
    ],
)
def test_bad_catalogues_raise_a_one_line_error(change, message):
    galaxies = create_table()
    change(galaxies)
    with pytest.raises(InputError, match=message) as caught:
        read_catalog(galaxies, SURVEY)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "content", [b"", b"\x00\xff\xfe" * 50, gzip.compress(CSV.encode(), mtime=0)[:-12], CSV.encode() + b"1,2,3,4,5"]
)
def test_broken_files_raise_a_one_line_error(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError):
        read_catalog(tmp_path / "a.csv", SURVEY)


def test_a_footprint_or_depth_beyond_the_catalogue_is_rejected(galaxies, survey):
    with pytest.raises(InputError, match="of the footprint holds no galaxy"):
        read_catalog(galaxies, Survey(preset="sdss", footprint=[(-10, 20, -8, 8)]))
    with pytest.raises(InputError, match="ends near magnitude 17"):
        read_catalog(galaxies[galaxies["mag"] < 17.3], survey)


def test_survey_files_override_presets(tmp_path):
    (tmp_path / "s.toml").write_text('preset = "GAMA"\nmagnitude_limit = 19.4\n[columns]\nredshift = "Z_TONRY"\n')
    survey = Survey.from_file(tmp_path / "s.toml")
    assert (survey.magnitude_limit, survey.completeness, survey.columns.redshift) == (19.4, 0.98, "Z_TONRY")
    assert_allclose(survey.sky.area * (180 / np.pi) ** 2, 180, rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"magnitude_limt": 17}, "did you mean 'magnitude_limit'"),
        ({"columns": {"redshfit": "z"}}, "did you mean 'redshift'"),
        ({"preset": "2df"}, "unknown preset"),
        ({"preset": None}, "footprint"),
        ({"completeness": 86}, "completeness"),
        ({"footprint": [(0, 10, 5, -5)]}, "not a box"),
        ({"footprint": [(350, 10, 0, 5), (5, 20, 4, 9)]}, "overlap"),
        ({"redshift_range": (0.2, 0.1)}, "empty"),
    ],
)
def test_bad_surveys_raise_a_one_line_error(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        Survey(**{"preset": "sdss"} | settings)
    assert "\n" not in str(caught.value)
