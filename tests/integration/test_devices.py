"""Primaries sharded over virtual CPU devices, in two processes on loopback."""

import json
import socket
import sys

import jax
import numpy as np
from numpy.testing import assert_allclose

from helpers.processes import configure_jax, start_script

POINT = {"omega_m": 0.29, "beta": 0.1, "b_0": -1.5}


def evaluate_likelihood(path, devices):
    from helpers.likelihoods import value_and_gradient
    from jaxsat.likelihoods import SatelliteLikelihood
    from jaxsat.survey import Sample

    likelihood = SatelliteLikelihood(Sample.load(path), "none", devices=devices)
    value, gradient = value_and_gradient(likelihood.fiducial | POINT, likelihood)
    return [float(x) for x in (value, *gradient.values())], likelihood


def sample_mean(spread, data):
    """Posterior draws of the mean of `data`, from both algorithms."""
    from numpyro.distributions import Normal

    from jaxsat.sampling import Sampler, sample_log_likelihood

    likelihood = jax.tree_util.Partial(lambda data, p: -((data - p["b_1"]) ** 2).sum() / 2, data)
    samplers = [Sampler(spread=spread, ess=50, r_hat=1.1, algorithm=name) for name in ("surrogate", "nuts")]
    posteriors = [sample_log_likelihood(likelihood, {"b_1": Normal(0, 10)}, sampler=x) for x in samplers]
    return np.hstack([posterior.draws["b_1"] for posterior in posteriors]).tolist()


def test_two_processes_of_two_devices_match_one_device(tmp_path, sample):
    sample.save(tmp_path / "sample.h5")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    processes = [start_script(__file__, address, index, tmp_path) for index in range(2)]
    try:
        expected = evaluate_likelihood(tmp_path / "sample.h5", None)[0], sample_mean("chains", np.arange(8.0))
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    for index in range(2):
        values, draws_by_algorithm, shard_fraction = json.loads((tmp_path / f"{index}.json").read_text())
        assert_allclose(values, expected[0], atol=0.01)
        assert_allclose(draws_by_algorithm, expected[1], atol=1e-4)
        assert shard_fraction < 0.51


if __name__ == "__main__":
    from pathlib import Path

    address, index, directory = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_share_binary_between_hosts", True)  # so that only one process compiles
    jax.distributed.initialize(address, 2, index, coordinator_bind_address=address)
    configure_jax()

    from jaxsat.likelihoods import _satellites

    _satellites._BLOCK_BATCH_SIZES["cpu"] = 2  # the GPU's code path
    values, likelihood = evaluate_likelihood(directory / "sample.h5", jax.devices())
    weights = likelihood._small_groups.sums[0].blocks.weights
    shard_fraction = sum(shard.data.size for shard in weights.addressable_shards) / weights.size
    sharding = jax.NamedSharding(weights.sharding.mesh, jax.P(weights.sharding.mesh.axis_names))
    draws_by_algorithm = sample_mean("primaries", jax.device_put(np.arange(8.0), sharding))
    (directory / f"{index}.json").write_text(json.dumps([values, draws_by_algorithm, shard_fraction]))
