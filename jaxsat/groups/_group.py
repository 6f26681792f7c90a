"""One group's galaxies in projected phase space, and the window that selected them."""

from dataclasses import dataclass

import numpy as np

from jaxsat.errors import InputError

MAX_REDSHIFT = 3.0


@dataclass(frozen=True)
class Group:
    """The n galaxies of a group that lie in r_min ≤ R ≤ r_max and |v| ≤ max_velocity.

    Args:
        id: The group's name or number.
        redshift: The redshift that sets the distance and the reference density.
        radius: Projected radii R in physical Mpc/h, with shape (n,).
        velocity: Velocity offsets v in km/s, in the group's rest frame, with shape (n,).
        velocity_error: Their errors in km/s, with shape (n,).
        r_min: The window's inner radius in physical Mpc/h.
        r_max: Its outer radius.
        max_velocity: Its half-width in km/s.
        row: Each galaxy's row in the user's table, from 0, with shape (n,).
        centre: The centre's right ascension and declination in degrees, or None for a table of radii.
    """

    id: int | str
    redshift: float
    radius: np.ndarray
    velocity: np.ndarray
    velocity_error: np.ndarray
    r_min: float
    r_max: float
    max_velocity: float
    row: np.ndarray
    centre: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.redshift <= MAX_REDSHIFT:
            raise InputError(f"group {self.id} has redshift = {self.redshift:g}, outside 0 to {MAX_REDSHIFT:g}")

    def __len__(self) -> int:
        return len(self.radius)

    def __repr__(self) -> str:
        window = f"{self.r_min:g} < R < {self.r_max:.3g} Mpc/h and |v| < {self.max_velocity:g} km/s"
        return f"Group {self.id} at z = {self.redshift:.4f}: {len(self)} galaxies with {window}"
