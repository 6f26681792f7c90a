"""Two processes on loopback, of which only one has invalid input."""

import json
import socket
import sys
from pathlib import Path

import jax

from helpers.paths import REFERENCE_DIRECTORY
from helpers.processes import start_script


def test_an_error_on_one_process_is_raised_on_all(tmp_path):
    (tmp_path / "finished").mkdir()
    (tmp_path / "finished" / "posterior.h5").write_text("user")
    (tmp_path / "priors-0.toml").write_text("")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    processes = [start_script(__file__, address, index, tmp_path) for index in range(2)]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    for index in range(2):
        first, second = json.loads((tmp_path / f"{index}.json").read_text())
        assert first.startswith("process 0: ")
        assert "was not written by" in first
        assert second.startswith("process 1: cannot read")


if __name__ == "__main__":
    address, index, directory = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    jax.config.update("jax_platforms", "cpu")
    jax.distributed.initialize(address, 2, index, coordinator_bind_address=address)
    import jaxsat
    from jaxsat.errors import InputError

    sample_path, messages = REFERENCE_DIRECTORY / "sample-v1.h5", []
    for name in ("finished", "new"):
        try:
            jaxsat.fit(sample_path, out=directory / name, priors=directory / f"priors-{index}.toml", quiet=True)
        except InputError as error:
            messages.append(str(error))
    (directory / f"{index}.json").write_text(json.dumps(messages))
