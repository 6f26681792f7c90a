import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from astropy.table import Table

import jaxsat
from helpers.paths import REFERENCE_DIRECTORY
from jaxsat.abundance import pipeline as abundance_pipeline
from jaxsat.cosmology import Cosmology
from jaxsat.emulator import load_emulator
from jaxsat.emulator import pipeline as emulator_pipeline
from jaxsat.errors import InputError
from jaxsat.output import Output, ResumableOutput, define_command


def run_command(name, directory, files, *, optional=(), inputs=(), overwrite=True, callback=None):
    @define_command(name)
    def command(inputs):
        output = Output(directory, [*files, *optional], overwrite, quiet=True)
        if callback:
            callback()
        output.write({}, files)

    command(inputs)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_overwrite_replaces_and_deletes_only_the_commands_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("user")
    run_command("first", tmp_path, {"a.csv": "1", "b.csv": "1", "edited.csv": "1"})
    (tmp_path / "edited.csv").write_text("user")
    with pytest.raises(InputError, match="--overwrite"):
        run_command("first", tmp_path, {"a.csv": "2"}, overwrite=False)
    run_command("first", tmp_path, {"a.csv": "2"}, optional=["b.csv"])
    files = read_files(tmp_path)
    assert set(files) == {".jaxsat.json", "summary.json", "notes.txt", "a.csv", "edited.csv"}
    assert files["a.csv"] == b"2"

    (tmp_path.parent / f"{tmp_path.name}.csv").symlink_to(tmp_path / "a.csv")
    for name, options, message in [
        ("second", {}, "results of `jaxsat first`"),
        ("first", {"optional": ["notes.txt"]}, "was not written by"),
        ("first", {"optional": ["edited.csv"]}, "was modified"),
        ("first", {"inputs": [f"{tmp_path}.csv"]}, "is an input"),
    ]:
        with pytest.raises(InputError, match=message):
            run_command(name, tmp_path, {"a.csv": "3"}, **options)
        assert read_files(tmp_path) == files


def test_an_emptied_directory_has_no_owner(tmp_path):
    run_command("first", tmp_path, {})
    (tmp_path / "summary.json").unlink()
    run_command("second", tmp_path, {"a.csv": "1"}, overwrite=False)
    assert json.loads((tmp_path / ".jaxsat.json").read_text())["command"] == "second"


def test_a_directory_in_use_is_refused_and_is_released_after_an_error(tmp_path):
    directory = tmp_path / "runs" / "one"

    def start_second_run():
        with ThreadPoolExecutor() as pool:
            pool.submit(run_command, "first", directory, {}).result()

    with pytest.raises(InputError, match="in use by another run"):
        run_command("first", directory, {}, callback=start_second_run)
    assert not list(tmp_path.iterdir())
    run_command("first", directory, {})


def test_commands_keep_their_inputs_and_the_users_files(tmp_path, survey, galaxies):
    (tmp_path / "survey.toml").write_text(survey.to_toml())
    (tmp_path / "footprint.fits").write_text("user")
    Table({"mass": [1e13, 1e14]}).write(tmp_path / "counts.csv")
    files = read_files(tmp_path)
    with pytest.raises(InputError, match=r"survey\.toml is an input"):
        jaxsat.mock(tmp_path / "survey.toml", tmp_path, overwrite=True)
    with pytest.raises(InputError, match=r"counts\.csv is an input"):
        emulator_pipeline.mock(load_emulator(), Cosmology(), 0.0, tmp_path / "counts.csv", tmp_path, overwrite=True)
    with pytest.raises(InputError, match="was not written by `jaxsat look`"):
        jaxsat.look(galaxies, out=tmp_path, overwrite=True)
    assert read_files(tmp_path) == files


def test_a_fit_without_a_manifest_is_replaced_only_by_a_fit(tmp_path):
    """As jaxsat 0.5 wrote it."""
    (tmp_path / "summary.json").write_text(json.dumps({"format_version": 1, "catalog": "galaxies.fits"}))
    (tmp_path / "posterior.h5").write_bytes((REFERENCE_DIRECTORY / "posterior-v1.h5").read_bytes())
    (tmp_path / "primaries.csv").write_text("row\n")
    files = read_files(tmp_path)
    with pytest.raises(InputError, match="results of `jaxsat fit`"):
        jaxsat.compare([tmp_path], tmp_path, overwrite=True)
    with pytest.raises(InputError, match="results of `jaxsat fit`"):
        abundance_pipeline.fit("counts.csv", tmp_path, overwrite=True)
    assert read_files(tmp_path) == files
    run_command("fit", tmp_path, {"posterior.h5": "new"}, optional=["primaries.csv"])
    assert set(read_files(tmp_path)) == {".jaxsat.json", "summary.json", "posterior.h5"}


@pytest.mark.parametrize(
    ("command", "summary", "files"),
    [
        (
            "look",
            {},
            {"survey.toml": '# The survey file is a guess.\nhealpix = "footprint.fits"', "footprint.fits": ""},
        ),
        ("study", {"ln_bayes_factors": {}, "parameters": {"nfw": {}}}, {"nfw.h5": "", "s_8.png": ""}),
        ("compare", {"ln_bayes_factors": {}, "parameters": {"nfw": {}}}, {"s_8.png": ""}),
        ("demo", {"catalog": None}, {"posterior.h5": ""}),
        ("fit", None, {"checkpoint.h5": "jaxsat checkpoint"}),
    ],
)
def test_the_owner_is_inferred_without_a_manifest(tmp_path, command, summary, files):
    if summary is not None:
        (tmp_path / "summary.json").write_text(json.dumps({"format_version": 1, **summary}))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="holds the results of"):
        run_command("mock", tmp_path, {})
    run_command(command, tmp_path, {}, optional=files)


def test_another_programs_checkpoint_is_kept(tmp_path):
    (tmp_path / "checkpoint.h5").write_text("network weights")
    with pytest.raises(InputError, match="was not written by `jaxsat fit`"):
        define_command("fit")(ResumableOutput)(tmp_path, [], overwrite=True, quiet=True, extend=False)
