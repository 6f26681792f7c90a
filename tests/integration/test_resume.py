"""Interrupted fits, through the command line, on a likelihood that compiles in a second."""

import dataclasses
import errno
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from helpers.commands import run_command
from helpers.likelihoods import FIXED, stub_likelihood
from helpers.paths import REFERENCE_DIRECTORY
from helpers.processes import configure_jax, start_script
from jaxsat.cli import main
from jaxsat.inference import DEFAULT_PRIORS, Checkpoint, Posterior, Sampler, sample_posterior
from jaxsat.sampling._target import Target


def interrupt(patch, owner, name, call, action):
    """Run `action` just before call number `call` of `owner.name`."""
    original, calls = getattr(owner, name), iter(range(1, 10**6))
    patch.setattr(owner, name, lambda *arguments: (next(calls) == call and action(), original(*arguments))[1])


def raise_keyboard_interrupt():
    """A background job ignores SIGINT, so the signal is not used."""
    raise KeyboardInterrupt


@pytest.fixture
def command(tmp_path, sample, monkeypatch):
    stub_likelihood(monkeypatch)
    sample.save(tmp_path / "sample.h5")
    (tmp_path / "priors.toml").write_text("".join(f"{name} = {x}\n" for name, x in FIXED.items()))
    return ["fit", tmp_path / "sample.h5", "--priors", tmp_path / "priors.toml", "--out"]


def assert_same_draws(one, other):
    one, other = Posterior.load(one), Posterior.load(other)
    assert_array_equal(list(one.draws.values()), list(other.draws.values()))
    assert one.run["gradient_evaluations"] == other.run["gradient_evaluations"]


def test_a_run_killed_repeatedly_gives_the_same_draws(tmp_path, command, monkeypatch, capsys):
    def run_until_killed(target_name, call, number):
        return start_script(__file__, target_name, call, int(number), *command, tmp_path / "killed").wait()

    command[2:2] = "--ess", 1200  # enough batches of draws for every interruption
    assert run_command(*command, tmp_path / "whole") == 0
    assert run_until_killed("write", 4, signal.SIGKILL) == -signal.SIGKILL
    assert (tmp_path / "killed/.partial-checkpoint.h5").exists()
    assert run_until_killed("values", 3, signal.SIGTERM) == -signal.SIGTERM
    with monkeypatch.context() as patch:
        interrupt(patch, Target, "compute_values", 3, raise_keyboard_interrupt)
        assert run_command(*command, tmp_path / "killed") == 130

    def raise_disk_full():
        raise OSError(errno.ENOSPC, "full")

    for owner, name in ((os, "fsync"), (Path, "replace")):
        with monkeypatch.context() as patch:
            interrupt(patch, owner, name, 2, raise_disk_full)
            assert run_command(*command, tmp_path / "killed") == 1
            assert "No space left" in capsys.readouterr().err
    assert run_until_killed("figures", 1, signal.SIGKILL) == -signal.SIGKILL

    monkeypatch.setattr(Target, "compute_values", lambda *_: pytest.fail("a draw was lost"))
    assert run_command(*command, tmp_path / "killed") == 0
    assert_same_draws(tmp_path / "killed", tmp_path / "whole")
    assert {path.name for path in (tmp_path / "killed").iterdir()} - {".jaxsat.json"} == {
        "checkpoint.h5",
        "posterior.h5",
        "summary.json",
    }


def test_other_settings_are_refused_and_a_finished_run_extends(tmp_path, command, sample, monkeypatch, capsys):
    def run_rejected(*options, arguments=command):
        stored = (tmp_path / "run/checkpoint.h5").read_bytes()
        assert run_command(*arguments, tmp_path / "run", *options) == 1
        assert (tmp_path / "run/checkpoint.h5").read_bytes() == stored
        return capsys.readouterr().err

    with monkeypatch.context() as patch:
        interrupt(patch, Target, "compute_values", 2, raise_keyboard_interrupt)
        assert run_command(*command, tmp_path / "run") == 130
    assert "its seed" in run_rejected("--seed", 1)
    assert "its baryons" in run_rejected("--baryons", "none")
    assert "--extend" in run_rejected("--ess", 900)
    secondaries = dataclasses.replace(sample.secondaries, r_p=1.001 * sample.secondaries.r_p)
    dataclasses.replace(sample, secondaries=secondaries).save(tmp_path / "other.h5")
    assert "its data" in run_rejected(arguments=["fit", tmp_path / "other.h5", *command[2:]])
    with monkeypatch.context() as patch:
        stub_likelihood(patch, centre=0.3)
        assert "another likelihood" in run_rejected()

    assert run_command(*command, tmp_path / "run") == 0
    short_draws = Posterior.load(tmp_path / "run").draws["b_1"]
    assert "--overwrite" in run_rejected()
    assert "cannot ask for less" in run_rejected("--extend", "--ess", 100)
    assert run_command(*command, tmp_path / "run", "--extend", "--ess", 900) == 0
    longer = Posterior.load(tmp_path / "run")
    assert longer.diagnostics.worst_ess >= 900
    assert_array_equal(longer.draws["b_1"][:, : short_draws.shape[1]], short_draws)
    assert run_command(*command, tmp_path / "run", "--overwrite", "--seed", 1) == 0
    assert Posterior.load(tmp_path / "run").settings["seed"] == 1


def test_a_checkpoint_of_an_older_model_is_kept_unless_overwritten(tmp_path, command, capsys):
    (tmp_path / "run").mkdir()
    path = shutil.copy(REFERENCE_DIRECTORY / "checkpoint-v2.h5", tmp_path / "run/checkpoint.h5")
    content = path.read_bytes()
    for options in ([], ["--extend"]):
        assert run_command(*command, tmp_path / "run", *options) == 1
        assert "the model has changed" in capsys.readouterr().err
        assert path.read_bytes() == content
    assert run_command(*command, tmp_path / "run", "--overwrite") == 0
    assert Checkpoint(path).finished


def test_a_run_keeps_the_default_priors_that_it_began_with(tmp_path, sample, monkeypatch):
    def get_prior(mode, ess):
        options = {"sampler": Sampler(ess=ess, r_hat=2), "checkpoint": Checkpoint(tmp_path / "checkpoint.h5", mode)}
        return sample_posterior(sample, priors=FIXED, **options).settings["priors"]["b_1"]

    stub_likelihood(monkeypatch)
    original, changed = get_prior("resume", 10), {"normal": [0.5, 0.25]}
    monkeypatch.setattr("jaxsat.model.Model.default_priors", {**DEFAULT_PRIORS, "b_1": changed})
    assert get_prior("extend", 200) == original != changed
    assert get_prior("overwrite", 10) == changed


if __name__ == "__main__":
    from jaxsat.pipeline import _fit

    configure_jax()
    target_name, call, number, *arguments = sys.argv[1:]
    stub_likelihood(patch := pytest.MonkeyPatch())
    targets = {"write": (os, "fsync"), "values": (Target, "compute_values"), "figures": (_fit, "fit_figures")}
    interrupt(patch, *targets[target_name], int(call), lambda: os.kill(os.getpid(), int(number)))
    main(arguments)
