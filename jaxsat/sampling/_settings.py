"""The sampler's settings, and the callback that reports its progress."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from jaxsat.settings import Settings

# Called with a description of the current stage, and the completed fraction of that stage.
type ProgressCallback = Callable[[str, float], None]


def ignore_progress(stage: str, fraction: float) -> None:
    """A `ProgressCallback` that displays nothing.

    Args:
        stage: The name of the stage.
        fraction: Its completed fraction.
    """


class Sampler(Settings):
    """The sampler's settings. A run has converged when every parameter meets `ess` and `r_hat`, with no divergence.

    Args:
        chains: The number of independent chains.
        ess: The minimum bulk and tail effective sample size, over all chains.
        r_hat: The maximum rank-normalised split R-hat.
        max_draws: The maximum number of draws per chain, after the first warm-up.
        acceptance: The target acceptance rate of NUTS.
        evidence: Whether to estimate ln Z too.
        spread: What several devices divide among themselves: the "chains", or the "primaries" in the data.
        algorithm: "surrogate" draws from a fitted approximation, corrects it with exact values, and falls back to
            "nuts" if the approximation is poor. "nuts" uses exact gradients throughout.
        mode_starts: The minimum number of dispersed starting points in the search for other modes. 0 disables it.
    """

    chains: int = Field(default=4, ge=2, le=1024)
    ess: float = Field(default=400, ge=10)
    r_hat: float = Field(default=1.01, gt=1)
    max_draws: int = Field(default=3000, ge=20)
    acceptance: float = Field(default=0.8, gt=0.3, lt=1)
    evidence: bool = False
    spread: Literal["chains", "primaries"] = "chains"
    algorithm: Literal["surrogate", "nuts"] = "surrogate"
    mode_starts: int = Field(default=4, ge=0, le=1000)
