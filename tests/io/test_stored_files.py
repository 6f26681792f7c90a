import dataclasses
import subprocess
import sys

import h5py
import numpy as np
import pytest

from helpers.paths import REFERENCE_DIRECTORY
from jaxsat.cli import main
from jaxsat.emulator import load_emulator, save_emulator
from jaxsat.errors import InputError
from jaxsat.inference import Posterior
from jaxsat.survey import Sample


@pytest.fixture
def posterior_path(tmp_path):
    Posterior.load(REFERENCE_DIRECTORY / "posterior-v1.h5").save(tmp_path / "posterior.h5")
    return tmp_path / "posterior.h5"


def test_corruption_is_reported_or_leaves_the_content_unchanged(posterior_path):
    expected, original = dataclasses.asdict(Posterior.load(posterior_path)), posterior_path.read_bytes()
    rng, messages = np.random.default_rng(0), []
    for offset in rng.integers(len(original), size=150):
        content = np.frombuffer(original, np.uint8).copy()
        if offset % 2:
            content[offset] ^= 1 << rng.integers(8)
        else:
            content[offset : offset + 512] = 0
        posterior_path.write_bytes(content.tobytes())
        try:
            np.testing.assert_equal(dataclasses.asdict(Posterior.load(posterior_path)), expected)
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 50
    assert all("is damaged" in message and "\n" not in message for message in messages)


def test_string_attributes_are_checksummed(tmp_path):
    save_emulator(load_emulator("200c"), path := tmp_path / "emulator.h5")
    path.write_bytes(path.read_bytes().replace(b"200c", b"200m"))
    with pytest.raises(InputError, match="is damaged"):
        load_emulator(path)


def test_added_keys_are_not_damage(posterior_path):
    with h5py.File(posterior_path, "a") as file:
        file["notes"], file.attrs["author"] = "first attempt", "a user"
    assert Posterior.load(posterior_path).draws


@pytest.mark.parametrize(
    ("name", "command", "corrupt"),
    [
        ("posterior-v1.h5", "compare", lambda content: content.replace(b'"priors": {', b'"priors": ]')),
        ("posterior-v1.h5", "compare", lambda content: content[: len(content) // 2].ljust(len(content), b"\0")),
        ("sample-v1.h5", "fit", lambda content: content[: len(content) // 2]),
    ],
)
def test_damaged_files_without_checksums_get_one_line(tmp_path, capsys, name, command, corrupt):
    (tmp_path / name).write_bytes(corrupt((REFERENCE_DIRECTORY / name).read_bytes()))
    with pytest.raises(SystemExit, match="1"):
        main([command, str(tmp_path / name), "--out", str(tmp_path / "run")])
    (line,) = capsys.readouterr().err.splitlines()
    assert "is damaged" in line


def test_a_locked_file_is_reported_as_locked(tmp_path, monkeypatch):
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    Sample.load(REFERENCE_DIRECTORY / "sample-v1.h5").save(path := tmp_path / "sample.h5")
    script = "import sys, h5py; file = h5py.File(sys.argv[1], 'a'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="is locked"):
            Sample.load(path)
    assert Sample.load(path).counts["primaries"] == 705
