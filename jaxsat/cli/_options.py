"""Options that several commands share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jaxsat.cli._app import Seed

Columns = Annotated[dict[str, str] | None, Parameter(help="A column's name by role, as in --columns.mass M200.")]
MassDef = Annotated[Literal["200c", "vir"], Parameter(help="The definition of the halo masses.")]
Recipe = Annotated[Literal["default", "paper"], Parameter(help="The emulator's recipe.")]
Units = Annotated[Literal["msun/h", "msun"], Parameter(help="Masses in M☉/h and lengths in Mpc/h, or M☉ and Mpc.")]
Out = Annotated[Path, Parameter(help="The directory for the results and figures.")]
Overwrite = Annotated[bool, Parameter(help="Replace the results that this command wrote in the directory.")]
SurveyFile = Annotated[str, Parameter(help="A survey file, or a preset: sdss, gama or desi-bgs.")]
BaryonChoice = Annotated[
    str, Parameter(help="The correction to velocities: eagle, none, extreme, marginalised, inferred or a table's path.")
]
PriorsFile = Annotated[Path | None, Parameter(help="A TOML file that overrides priors or fixes parameters.")]
TrueParameters = Annotated[str | None, Parameter(help="A TOML or JSON file of true parameters, or basilisk-iv.")]
Rescale = Annotated[bool, Parameter(help="Multiply by 31, to convert a stellar-mass cut of 2e11 M☉ to 1e10 M☉.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The sampler's options.

    Args:
        chains: The number of chains.
        ess: Sample until every parameter has this effective sample size.
        max_draws: Stop after this many draws in each chain, even if the run has not converged.
        seed: The random seed.
    """

    chains: int = 4
    ess: float = 1000
    max_draws: int = 5000
    seed: Seed = 0

    def options(self, evidence: bool = False) -> dict[str, Any]:
        from jaxsat.inference import Sampler

        settings = asdict(self)
        return {"seed": settings.pop("seed"), "sampler": Sampler(**settings, evidence=evidence)}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SurveySampling(Sampling):
    __doc__ = Sampling.__doc__
    ess: float = 400
    max_draws: int = 3000
    spread: Annotated[Literal["chains", "primaries"], Parameter(help="What to distribute over several devices.")] = (
        "chains"
    )


DEFAULT_SAMPLING, SURVEY_SAMPLING = Sampling(), SurveySampling()
