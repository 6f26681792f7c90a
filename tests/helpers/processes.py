"""JAX settings for every test process, and subprocesses that can import the helpers."""

import os
import subprocess
import sys

import jax

from helpers.paths import TESTS_DIRECTORY


def configure_jax():
    """All processes use the same settings, so that they share entries of the compilation cache."""
    jax.config.update("jax_enable_x64", True)
    # Most tests' programs take far longer to optimise than to run.
    jax.config.update("jax_disable_most_optimizations", True)
    jax.config.update("jax_numpy_rank_promotion", "raise")


def start_script(path, *arguments):
    search_path = os.pathsep.join(filter(None, [str(TESTS_DIRECTORY), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen([sys.executable, path, *map(str, arguments)], env=os.environ | {"PYTHONPATH": search_path})
