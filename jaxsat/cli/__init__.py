"""The command line. It parses and calls; JAX loads only once a command runs."""

from jaxsat.cli import _abundance, _clusters, _emulator, _groups, _simulations, _surveys  # noqa: F401  (importing a module registers its commands)
from jaxsat.cli._app import app, main

__all__ = ["app", "main"]
