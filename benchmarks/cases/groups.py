"""`jaxsat groups` from a cold start to its figures, on simulated galaxies."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.table import vstack
from timing import Row, time_call

from jaxsat.groups import simulate_group


def time_command(table):
    with tempfile.TemporaryDirectory() as directory:
        table.write(path := Path(directory) / "galaxies.csv")
        command = [sys.executable, "-m", "jaxsat", "groups", path, "--out", Path(directory) / "run"]
        return time_call(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL).returncode)[1]


def cluster_mass(_):
    """As many galaxies as DESI has inside Coma's r200c."""
    yield Row("a cluster of 1,329 galaxies, s", time_command(simulate_group(14.85, 1300, 29)), at_most=30)


def group_catalog(_):
    """Numbers of galaxies like those of GAMA's 1,000 richest groups, which have 8 to 316 and 16 on average."""
    tables = []
    for index, count in enumerate((8.5 * (1000 / np.arange(1, 1001)) ** 0.5).astype(int)):
        tables.append(simulate_group(12.5 + np.log10(count), count, redshift=0.15, seed=index))
        tables[-1]["group"] = index
    yield Row("1,000 groups, s", time_command(vstack(tables)), at_most=300)
