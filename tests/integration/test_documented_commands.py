"""Each page's `jaxsat` commands, as written and in order.

To keep them short, most parameters are fixed, and a stub repositions the satellites' likelihood.
"""

import re
import shlex

import numpy as np
import pytest
from astropy.table import Table

from helpers.commands import run_command
from helpers.likelihoods import FIXED, stub_likelihood
from helpers.paths import PAGES
from jaxsat.clusters import CLUSTER_PRIORS
from jaxsat.inference import DEFAULT_PRIORS, Posterior

SCRIPTS = {page: "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)) for page, text in PAGES.items()}
COMMANDS = {page: re.findall(r"^jaxsat (.*)", script.replace("\\\n", " "), re.M) for page, script in SCRIPTS.items()}


def write_galaxies(request):
    request.getfixturevalue("galaxies").write("galaxies.fits")
    stub_likelihood(patch := request.getfixturevalue("monkeypatch"))
    patch.setattr("jaxsat.model.Model.default_priors", DEFAULT_PRIORS | FIXED)
    return "run/posterior.h5"


def write_haloes(request):
    rng, mass = np.random.default_rng(0), np.geomspace(2e14, 1e15, 60)
    centres, host = rng.uniform(0, 896, (60, 3)), np.repeat(np.arange(60), rng.poisson(mass / 2e13))
    positions = centres[host] + rng.normal(0, 0.2, (len(host), 3))
    Table([mass, *centres.T], names=["m200c", *"xyz"]).write("haloes.fits")
    Table([np.full(len(host), 3e11), *positions.T], names=["mstar", *"xyz"]).write("subhaloes.fits")
    return "fit/posterior.h5"


def write_clusters(request):
    for name, value in {"omega_m": 0.3, "slope": 1.0, "scatter": 0.0}.items():
        request.getfixturevalue("monkeypatch").setitem(CLUSTER_PRIORS, name, value)
    bins = np.array([[0.2, 0.35, 20, 45], [0.2, 0.35, 45, 500]])
    np.savetxt("counts.dat", np.c_[bins, [1100, 220]])
    np.savetxt("masses.dat", np.c_[bins, [14.15, 14.6]])
    np.savetxt("covariance.txt", 0.04**2 * np.eye(2))
    np.savetxt("dlogm_domega_m.dat", [-0.5, -0.5])
    np.savetxt("dlogm_dln_as.dat", [0.0, 0.0])
    return "run/posterior.h5"


INPUTS = {"README.md": write_galaxies, "abundance.md": write_haloes, "clusters.md": write_clusters}


@pytest.mark.parametrize("page", [page for page, commands in COMMANDS.items() if commands])
def test_the_commands_run(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    result = INPUTS[page](request)
    for command in COMMANDS[page]:
        assert run_command(*shlex.split(command, comments=True)) == 0, command
        if command.startswith("look"):
            # The README asks the user to add what `look` cannot guess.
            path = tmp_path / "look/survey.toml"
            path.write_text("completeness = 1.0\ncollision_radius = 55\nredshift_error = 15\n" + path.read_text())
    assert Posterior.load(result).converged
