"""A sample of haloes with their numbers of satellites."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import jax
import numpy as np
from astropy.table import Table

from jaxsat.errors import InputError
from jaxsat.galaxies import PIVOT_MASS, SatelliteRelation
from jaxsat.io import NamedColumns, check_masses, get_mass_names, normalise_name, read_masses
from jaxsat.settings import validate_names

Units = Literal["msun/h", "msun"]

_COUNT_NAMES = ("count", "counts", "satellites", "n_sat", "n_sats", "n_s", "n_satellites", "richness", "n")
_MAX_COUNT = 1e7
_MASS_BIN = 0.1


@dataclass(frozen=True)
class HaloCounts:
    """A sample of haloes with their numbers of satellites.

    Args:
        mass: The halo masses in M☉, without h, with shape (halo,).
        count: The integer number of satellites in each halo, without the central, with the same shape.
        metadata: JSON values that record how the sample was made.
    """

    mass: np.ndarray
    count: np.ndarray
    metadata: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        mass, count = np.asarray(self.mass, float), np.asarray(self.count, float)
        if mass.ndim != 1 or mass.shape != count.shape or not len(mass):
            raise InputError(f"there are masses of shape {mass.shape} and counts of shape {count.shape}: give one each")
        check_masses(mass, "halo")
        for values, is_invalid, message in (
            (mass, ~(mass > 0), "mass is {:g}: give a positive mass"),
            (count, count < 0, "count is negative ({:g}): give the number of satellites, without the central"),
            (count, ~(count <= _MAX_COUNT), "count is {:g}: give a number of satellites up to 1e7"),
            (count, count != np.round(count), "count is fractional ({:g}): give integer counts, before any rescaling"),
        ):
            if is_invalid.any():
                raise InputError(f"in row {is_invalid.argmax() + 1} the {message.format(values[is_invalid][0])}")
        vars(self).update(mass=mass, count=count.astype(int))

    def __len__(self) -> int:
        return len(self.mass)

    @property
    def ln_mass(self) -> np.ndarray:
        """ln(M / 5e14 M☉)."""
        return np.log(self.mass / PIVOT_MASS)

    def to_table(self) -> Table:
        """Return a table with the columns "mass_msun" and "count", which `read_counts` reads."""
        return Table({"mass_msun": self.mass, "count": self.count})

    def summary(self) -> dict[str, Any]:
        """The numbers of haloes and satellites, and the metadata."""
        return {"haloes": len(self), "satellites": int(self.count.sum())} | self.metadata

    def apply_mass_cut(self, min_satellites: int = 8) -> Self:
        """Keep the haloes from the lowest 0.1 dex mass bin in which one has enough satellites.

        Args:
            min_satellites: The number that one halo of the bin must reach. Ragagnin et al. (2023) use 8.

        Returns:
            The reduced sample, whose metadata record the cut.
        """
        if self.count.max() < min_satellites:
            raise InputError(
                f"no halo has {min_satellites} satellites (the most is {self.count.max()}): check the units, or lower "
                "the satellites' threshold or --min-satellites (min_satellites)"
            )
        bin_index = np.floor(np.log10(self.mass) / _MASS_BIN)
        first_bin = bin_index[self.count >= min_satellites].min()
        is_kept = bin_index >= first_bin
        metadata = {
            "min_halo_mass_msun": float(10 ** (first_bin * _MASS_BIN)),
            "below_the_mass_cut": int((~is_kept).sum()),
        }
        return type(self)(self.mass[is_kept], self.count[is_kept], self.metadata | metadata)


def read_counts(
    source: Any, *, h: float | None = None, units: Units = "msun/h", columns: Mapping[str, str] | None = None
) -> HaloCounts:
    """Read a table of halo masses and satellite counts.

    Args:
        source: The table, as a file, an astropy table, a data frame or a dict of arrays.
        h: H₀ / (100 km/s/Mpc). It is required for masses in M☉/h.
        units: The unit of the masses, "msun/h" or "msun". A column named mass_msun is always in M☉.
        columns: The name of the column for each role, where it is not recognised.

    Returns:
        The sample, with masses in M☉.
    """
    table = NamedColumns(source, "haloes", {"mass": get_mass_names(), "count": _COUNT_NAMES}, columns)
    mass = read_solar_masses(table, units, h)
    return HaloCounts(mass, table.read_finite("count"), {"mass_column": table.get_column("mass").name})


def simulate_counts(relation: SatelliteRelation, log_m: Any, seed: int = 0, *, rescale: bool = False) -> HaloCounts:
    """Draw a number of satellites for each halo.

    Args:
        relation: A `SatelliteRelation`, such as an emulator's prediction.
        log_m: log₁₀ of the halo masses in M☉/h, with shape (halo,).
        seed: The random seed.
        rescale: Multiply the mean by 31, which takes the stellar-mass threshold from 2e11 to 1e10 M☉.

    Returns:
        The sample, with masses in M☉.
    """
    count = relation.sample(jax.random.key(seed), log_m, rescale=rescale)
    return HaloCounts(10 ** np.asarray(log_m, float) / float(relation.h), np.asarray(count))


def read_solar_masses(table: NamedColumns, units: Units, h: float | None) -> np.ndarray:
    """Read the "mass" column of a table, and convert it to M☉.

    Args:
        table: A table with a "mass" role.
        units: The unit of the masses, "msun/h" or "msun". A column named mass_msun is always in M☉.
        h: H₀ / (100 km/s/Mpc). It is required for masses in M☉/h.

    Returns:
        The masses in M☉, with shape (halo,).
    """
    units = "msun" if normalise_name(table.get_column("mass").name).endswith("massmsun") else units
    return read_masses(table, "mass", units) * compute_solar_mass_factor(units, h)


def compute_solar_mass_factor(units: Units, h: float | None) -> float:
    validate_names([units], ("msun/h", "msun"), "mass unit")
    if units == "msun":
        return 1.0
    if h is None or not 0.2 <= h <= 1.5:
        raise InputError(f"h is {h}: give --h from 0.2 to 1.5 for masses in M☉/h, or --units msun for masses in M☉")
    return 1 / h
