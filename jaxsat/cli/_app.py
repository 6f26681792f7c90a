"""The command-line application, its exit codes and its entry point."""

import os
import sys
import warnings
from typing import Annotated

from cyclopts import App, Parameter, validators
from platformdirs import user_cache_dir

from jaxsat import __version__
from jaxsat.errors import ConvergenceError, InputError

BAD_INPUT, NOT_CONVERGED, CHECKS_FAILED = 1, 3, 4
_MAX_CACHE_BYTE_COUNT = 500_000_000

app = App(
    name="jaxsat",
    help="Constrain the galaxy-halo connection and cosmology with satellite galaxies.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
"""The cyclopts application on which the commands are registered."""
Seed = Annotated[int, Parameter(help="The random seed.", validator=validators.Number(gte=0))]


def main(arguments: list[str] | None = None) -> None:
    """Run the `jaxsat` command, and exit with its status.

    Args:
        arguments: The command line after the program's name. By default, `sys.argv[1:]`.
    """
    # JAX reads these when it is imported. The size limit is set only for jaxsat's own cache directory.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = user_cache_dir("jaxsat")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MAX_CACHE_BYTE_COUNT))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            app(arguments)
    except (InputError, ConvergenceError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else NOT_CONVERGED)
