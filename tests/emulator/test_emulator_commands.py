import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers.commands import run_command
from helpers.emulators import MAGNETICUM, POINT, predict
from jaxsat.emulator import (
    INPUTS,
    OUTPUTS,
    cross_validate,
    load_emulator,
)


def test_the_train_predict_and_mock_commands(tmp_path, capsys):
    names = "Omega_m,Omega_b,sigma8,h0,z,A,beta,sigma"
    np.savetxt(tmp_path / "fits.csv", np.c_[MAGNETICUM.inputs, MAGNETICUM.outputs * 2], delimiter=",", header=names)
    assert run_command("emulator", "train", tmp_path / "fits.csv", "--out", tmp_path / "own") == 0
    flags = [f"--{name}={x}" for name, x in zip(INPUTS, POINT, strict=True)]
    point = [*(flag.replace("_", "-") for flag in flags), "--emulator", tmp_path / "own"]
    capsys.readouterr()
    assert run_command("emulator", "predict", *point, "--log-m", np.log10(5e14 * 0.7)) == 0
    (mean,) = json.loads(capsys.readouterr().out)["mean_satellites"]
    assert_allclose(mean, 2 * predict(load_emulator(), POINT)[0], rtol=1e-3)
    np.savetxt(tmp_path / "haloes.txt", np.full(30_000, 5e14 * 0.7), header="mass", comments="")
    assert run_command("emulator", "mock", tmp_path / "haloes.txt", *point, "--out", tmp_path / "mock") == 0
    assert_allclose(
        np.loadtxt(tmp_path / "mock" / "counts.csv", delimiter=",", skiprows=1).mean(0), [5e14, mean], 0.012
    )


@pytest.mark.usefixtures("optimised")
def test_the_validate_command_compares_the_models(tmp_path):
    snapshots = MAGNETICUM[MAGNETICUM.inputs[:, 4] < 0.4]
    np.savetxt(tmp_path / "fits.txt", np.c_[snapshots.inputs, snapshots.outputs], header=" ".join(INPUTS + OUTPUTS))
    assert run_command("emulator", "validate", tmp_path / "fits.txt", "--out", tmp_path / "checks") == 0
    summary = json.loads((tmp_path / "checks" / "summary.json").read_text())
    assert summary["leave_cosmology_out"] == cross_validate(snapshots).summary()
    rms = {model: x["amplitude"]["rms"] for model, x in summary["comparisons"]["leave_snapshot_out"].items()}
    assert rms["mean"] > rms["without_sigma_8"] > 2 * rms["default"]
