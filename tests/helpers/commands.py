"""Running the command line in the test's own process."""

import pytest

from jaxsat.cli import main


def run_command(*arguments):
    """Return the exit code of `jaxsat ARGUMENTS`."""
    with pytest.raises(SystemExit) as caught:
        main(list(map(str, arguments)))
    return caught.value.code or 0
