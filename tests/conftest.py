import dataclasses
import json
import os
import tempfile

import jax
import pytest
from hypothesis import settings

from helpers.paths import REFERENCE_DIRECTORY
from helpers.processes import configure_jax
from jaxsat.mocks import simulate_unclustered
from jaxsat.survey import Survey, read_catalog, select
from jaxsat.validation._calibration import COARSE

# For the workers, which start later. OpenBLAS's idle threads spin, and would slow the other worker severalfold.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The workers and the commands that they start share one GPU, and each would take three quarters of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The fixture `optimised` gets this level, whose code is as fast as the default's and compiles sooner.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true")
configure_jax()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# With a reserve, so that surveys of different sizes share their compiled programs.
SHARED_RESOLUTION = dataclasses.replace(COARSE, reserve=(16_384, 128))
PRIORITIES = dict.fromkeys(["cli", "integration", "likelihoods", "validation"], 0)
PRIORITIES |= dict.fromkeys(["io", "numerics", "output", "pipeline", "sky", "survey"], 2)


def pytest_configure(config):
    """The workers, and the commands that they start, share compiled programs and leave the user's cache alone."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory()
        config.add_cleanup(cache.cleanup)
        # With a size limit, JAX locks the cache, so that no process reads what another is writing.
        os.environ.update(JAX_COMPILATION_CACHE_DIR=cache.name, JAX_COMPILATION_CACHE_MAX_SIZE=str(10**9))


def pytest_collection_modifyitems(items):
    """Schedule the slowest directories first and the fastest last, so that the workers finish together.

    Each file runs on one worker, so its fixtures and compiled programs are built once.
    """
    items.sort(key=lambda item: PRIORITIES.get(item.path.parent.name, 1))


@pytest.fixture
def optimised():
    """For tests whose programs run for longer than they compile."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def default_broadcasting():
    """Set for all threads: chains that ran under another setting would compile again."""
    jax.config.update("jax_numpy_rank_promotion", "allow")
    yield
    jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session")
def reference():
    """A table from an independent code, made by scripts/make_references.py."""
    return lambda name: json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def survey():
    return Survey(preset="sdss", footprint=[(-10, 10, -8, 8)])


@pytest.fixture(scope="session")
def galaxies(survey):
    return simulate_unclustered(survey, seed=1)


@pytest.fixture(scope="session")
def sample(galaxies, survey):
    return select(read_catalog(galaxies, survey), survey)


@pytest.fixture
def coarse_tables(monkeypatch):
    """For tests of what happens around the likelihood, which take thousands of gradients."""
    monkeypatch.setattr("jaxsat.likelihoods._satellites.Resolution", lambda: SHARED_RESOLUTION)
    monkeypatch.setattr("jaxsat.pipeline._fit._CHECK_DRAW_COUNT", 8)
