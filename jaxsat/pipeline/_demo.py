"""A small simulated survey, run through the same pipeline as a real one."""

from pathlib import Path
from typing import Any

from jaxsat.inference import Posterior, Sampler
from jaxsat.mocks import UNCLUSTERED, simulate_unclustered
from jaxsat.output import ResumableOutput, create_console, define_command
from jaxsat.pipeline._fit import FIT_FILES, fit
from jaxsat.survey import Survey


@define_command("demo")
def demo(
    out: str | Path | None = "jaxsat-demo",
    *,
    seed: int = 0,
    sampler: Sampler | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Posterior:
    """Simulate about 1,100 deg² to SDSS depth, fit it, and show the posterior beside the truth.

    Args:
        out: The output directory. If None, nothing is written.
        seed: The random seed of the simulation and of the sampler, 0 or more.
        sampler: The sampler's settings. The default is `Sampler()`.
        overwrite: Replace the results that this command wrote in `out` before.
        quiet: Print nothing.

    Returns:
        The posterior.
    """
    ResumableOutput(out, FIT_FILES, overwrite, quiet=True, extend=False)  # fails before the simulation
    create_console(quiet).print("Simulating a survey")
    survey = Survey(preset="sdss", footprint=[(-20, 20, -14, 14)])
    catalog = simulate_unclustered(survey, {"omega_m": 0.29, "sigma_8": 0.85}, seed)
    options: dict[str, Any] = {"sampler": sampler, "seed": seed, "overwrite": overwrite, "quiet": quiet}
    return fit(catalog, survey, out, baryons="none", priors=UNCLUSTERED, truth=catalog.meta["truth"], **options)
