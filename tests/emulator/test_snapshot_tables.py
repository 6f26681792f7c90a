import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers.emulators import MAGNETICUM, POINT, build_snapshots, predict
from jaxsat.emulator import (
    INPUTS,
    OUTPUTS,
    Snapshots,
    load_emulator,
    read_snapshots,
    train_emulator,
)
from jaxsat.errors import InputError


def test_duplicate_training_points():
    rows = np.r_[: len(MAGNETICUM), 5]
    inputs, outputs = MAGNETICUM.inputs[rows], MAGNETICUM.outputs[rows]
    assert len(build_snapshots(inputs, outputs)) == len(MAGNETICUM)
    outputs[-1] *= 1.02
    with pytest.warns(UserWarning, match="1 snapshots duplicate"):
        conflicting = build_snapshots(inputs, outputs)
    assert_allclose(predict(train_emulator(conflicting), POINT)[:2], predict(load_emulator(), POINT)[:2], 0.02)
    with pytest.raises(InputError, match="duplicates"):
        train_emulator(conflicting, recipe="paper")
    with pytest.raises(InputError, match="scatter is 0 in row 1"):
        build_snapshots(inputs, outputs * [1, 1, 0])


def test_snapshots_outside_the_p_value_range_are_left_out():
    snapshots = Snapshots.magneticum()[:4]
    table = dict(zip(INPUTS + OUTPUTS, np.c_[snapshots.inputs, snapshots.outputs].T, strict=True))
    table["p_value"] = [0.005, 0.02, 0.89, 0.95]
    with pytest.warns(UserWarning, match="left out 2 snapshots"):
        assert_array_equal(read_snapshots(table).outputs, snapshots.outputs[1:3])
    assert len(read_snapshots(table, columns={"p_value": ""})) == 4
