"""The settings that select groups' galaxies, and those that fit them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from jaxsat.settings import Settings

MAX_RADIUS = 20.0


class GroupSelection(Settings):
    """Which galaxies of each group are fitted, and which groups.

    Args:
        r_min: The smallest projected radius, in physical Mpc/h. It excludes the central galaxy.
        r_max: The largest. By default, that of each group's outermost galaxy times (n + 1) / n, for n galaxies.
        max_velocity: The largest velocity offset, in km/s. Give the cut with which the galaxies were selected, if any.
        velocity_error: The error in km/s of each galaxy for which the table has none.
        min_galaxy_count: Groups with fewer galaxies inside these limits are skipped.
    """

    r_min: float = Field(default=0.02, ge=0.002)
    r_max: Annotated[float, Field(gt=0, le=MAX_RADIUS)] | None = None
    max_velocity: float = Field(default=4000.0, ge=100, le=20_000)
    velocity_error: float = Field(default=0.0, ge=0, le=1000)
    min_galaxy_count: int = Field(default=4, ge=2)

    @model_validator(mode="after")
    def _check_radii(self) -> Self:
        if self.r_max is not None and self.r_max <= self.r_min:
            raise ValueError(f"r_max = {self.r_max:g} must exceed r_min = {self.r_min:g}")
        return self


class GroupSettings(Settings):
    """The model and the sampler of `fit_groups`.

    Args:
        mass_def: The definition of the masses, radii and concentrations, such as "200c", "200m" or "vir".
        anisotropy: "tiret" for β(r) = `beta` r / (r + the tracers' scale radius), or "constant".
        use_radial_counts: Whether the galaxies' radial distribution is fitted too. Turn it off if the completeness
            varies with the radius.
        mass_scatter: The scatter in dex, with mean zero, of the true mass about that of the spherical model.
        ess: The effective sample size of each group, which is also the number of draws that are returned.
        max_draws: The maximum number of likelihood evaluations for each group.
        seed: The random seed. A group's draws depend on it and on the group's id, and not on the other groups.
    """

    mass_def: str = "200c"
    anisotropy: str = "tiret"
    use_radial_counts: bool = True
    mass_scatter: float = Field(default=0.1, ge=0, le=0.5)
    ess: int = Field(default=1000, ge=100, le=100_000)
    max_draws: int = Field(default=50_000, ge=1000)
    seed: int = Field(default=0, ge=0)
