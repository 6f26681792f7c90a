import pickle

import pytest

from helpers.paths import REFERENCE_DIRECTORY
from jaxsat.sampling import Posterior, RunMetadata


def test_metadata_is_read_only_at_every_depth():
    entries = {"seconds": 2.0, "truth": {"omega_m": 0.3}}
    run = Posterior({}, {}, {}, entries).run
    with pytest.raises(TypeError):
        run["seconds"] = 3.0
    with pytest.raises(AttributeError):
        run.seconds = 3.0
    entries["truth"]["omega_m"] = run["truth"]["omega_m"] = run.truth["omega_m"] = 0.0
    assert run == {"seconds": 2.0, "truth": {"omega_m": 0.3}} == pickle.loads(pickle.dumps(run))


def test_standard_entries_are_attributes():
    run = RunMetadata({"seconds": 2.0})
    assert (run.seconds, run.ln_evidence, "ln_evidence" in run) == (2.0, None, False)
    with pytest.raises(AttributeError, match="second"):
        _ = run.second


def test_an_updated_copy_is_stored_and_the_original_is_unchanged(tmp_path):
    original = Posterior.load(REFERENCE_DIRECTORY / "posterior-v1.h5")
    summary = original.summary()
    original.with_metadata(seconds=-1.0, catalog=None).save(tmp_path / "posterior.h5")
    assert original.summary() == summary
    assert Posterior.load(tmp_path).summary() == summary | {"seconds": -1.0, "catalog": None}
