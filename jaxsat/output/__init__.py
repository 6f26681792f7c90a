"""Console output, output directories and blinding, for the commands."""

from jaxsat.output._blinding import unblind_posterior
from jaxsat.output._command import define_command
from jaxsat.output._console import create_console, create_table, show_progress
from jaxsat.output._manifest import Manifest
from jaxsat.output._output import Output, ResumableOutput

__all__ = [
    "Manifest",
    "Output",
    "ResumableOutput",
    "create_console",
    "create_table",
    "define_command",
    "show_progress",
    "unblind_posterior",
]
