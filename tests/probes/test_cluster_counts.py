import jax
import numpy as np
import pytest

from jaxsat.clusters import ClusterData, ClusterLikelihood, ClusterSurvey
from jaxsat.errors import InputError
from jaxsat.likelihoods import fiducial_parameters
from jaxsat.probes import read_cluster_counts


def test_a_settings_file_gives_the_cluster_likelihood_at_the_fits_cosmology(tmp_path):
    np.savetxt(tmp_path / "counts.dat", [[0.2, 0.35, 20, 45, 1100], [0.2, 0.35, 45, 500, 220]])
    (tmp_path / "clusters.toml").write_text('counts = "counts.dat"\narea = 1437\nmodel = "tinker08"')
    probe = read_cluster_counts(tmp_path / "clusters.toml")
    cosmology, relation = (
        {"omega_m": 0.27, "sigma_8": 0.77, "h": 0.7},
        {"amplitude": 70.0, "slope": 0.9, "scatter": 0.2},
    )
    parameters = fiducial_parameters() | cosmology | {f"cluster_{name}": x for name, x in relation.items()}
    assert set(probe.priors) == {f"cluster_{name}" for name in relation}
    survey = ClusterSurvey.sky(1437, [0.2, 0.35], [20, 45, 500], mass_def="200m", model="tinker08")
    direct = ClusterLikelihood(survey, ClusterData([[1100, 220]]))
    value, expected = jax.jit(lambda x, y: (probe(x), direct(y)))(parameters, cosmology | relation)
    assert float(value) == pytest.approx(float(expected), rel=1e-9)

    with pytest.raises(InputError, match="assume ΛCDM"):
        probe(parameters | {"w0": -0.9})
    (tmp_path / "clusters.toml").write_text('counts = "counts.dat"\narea = 1500\nmodel = "tinker08"')
    assert read_cluster_counts(tmp_path / "clusters.toml").label != probe.label
