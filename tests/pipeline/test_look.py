import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsat
from helpers.paths import REFERENCE_DIRECTORY
from jaxsat import plots
from jaxsat.errors import InputError
from jaxsat.survey import Sample, Survey, read_catalog, select


def test_boxes_and_depth_are_guessed_and_the_sample_is_kept(tmp_path, galaxies, survey):
    sample = jaxsat.look(galaxies, out=tmp_path, quiet=True)
    guessed = Survey.from_file(tmp_path / "survey.toml")
    assert_allclose(guessed.footprint, [(350, 10, -8, 8)], atol=0.011)
    assert (guessed.magnitude_limit, guessed.mask) == (survey.magnitude_limit, None)
    assert {path.name for path in tmp_path.glob("*.png")} == {"sky.png", "luminosity.png", "selection.png"}
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["sample"], summary["completeness"]) == (sample.counts, 1)
    stored = Sample.load(tmp_path / "sample.h5")
    assert stored.survey == guessed
    for part in ("primaries", "secondaries", "identifiers", "luminosity_function", "field"):
        np.testing.assert_equal(vars(getattr(stored, part)), vars(getattr(sample, part)))
    with pytest.raises(InputError, match="other survey settings"):
        jaxsat.fit(tmp_path / "sample.h5", survey)

    for source, settings in ((tmp_path / "sample.h5", None), (galaxies, tmp_path / "survey.toml")):
        with pytest.raises(InputError, match="set completeness, collision_radius, redshift_error there"):
            jaxsat.fit(source, settings, quiet=True)

    edited = (tmp_path / "survey.toml").read_text().replace("# collision_radius = 0.0", "collision_radius = 55.0")
    (tmp_path / "survey.toml").write_text(edited)
    again = jaxsat.look(galaxies, tmp_path / "survey.toml", tmp_path, overwrite=True, quiet=True)
    assert (again.survey.collision_radius, (tmp_path / "survey.toml").read_text()) == (55, edited)
    assert again.survey.unconfirmed_settings == ["completeness", "redshift_error"]
    Survey(**again.survey.model_dump() | {"completeness": 1.0, "redshift_error": 0}).check_confirmed()


def test_a_ragged_footprint_gets_a_map_that_the_galaxies_fill(tmp_path, galaxies, sample):
    part = galaxies[(galaxies["ra"] < 180) | (galaxies["dec"] < 0)]
    jaxsat.look(part, out=tmp_path / "first", quiet=True)
    survey = Survey.from_file((tmp_path / "first").rename(tmp_path / "moved") / "survey.toml")
    assert 0.7 < survey.sky.area / (0.75 * sample.survey.sky.area) < 1
    catalog = read_catalog(part, survey)
    assert_allclose(len(catalog) / survey.sky.area, len(galaxies) / sample.survey.sky.area, rtol=0.03)
    assert select(catalog, survey).counts["primaries"] > 0.5 * sample.counts["primaries"]


def test_plots_use_the_given_axes(galaxies, sample):
    figure = plt.figure()
    left, right = figure.subfigures(1, 2)
    axes = left.add_subplot()
    assert plots.plot_sky(read_catalog(galaxies, sample.survey), axes=axes) is axes
    assert plots.plot_selection(sample, figure=right) is right
    assert sum(len(panel.collections[0].get_offsets()) for panel in right.axes[::2]) == sample.counts["secondaries"]


def test_the_first_stored_sample_opens():
    sample = Sample.load(REFERENCE_DIRECTORY / "sample-v1.h5")
    assert repr(sample) == "705 primaries, 70 of them with 128 secondaries"
    assert sample.survey == Survey(preset="sdss", footprint=[(0, 5, -2, 2)])
    assert np.isfinite(sample.luminosity_function.precision).all()
    assert sample.exposure.min() > 0
