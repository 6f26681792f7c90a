"""A user's N-body haloes, as the mocks use them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io import HaloTable, infer_mass_definition, read_host_indices, read_masses

_COSMOLOGY_NAMES = ("omega_m", "omega_b", "sigma_8", "h")


@dataclass(frozen=True)
class HaloCatalog:
    """The haloes of one periodic snapshot, in M☉/h, comoving Mpc/h and km/s.

    Args:
        log_m: log M, with shape (halo,). 0 where the halo finder measured no mass.
        position: With shape (halo, 3).
        velocity: With shape (halo, 3).
        host: The row of each subhalo's top-level host: −1 for a top-level halo, and −2 if the host is not in the table.
            None if the table has no host column.
        rank: In its column's own unit. The brightest satellite is assigned to the largest.
        box_size: The side of the box.
        redshift: 0 if the file states none.
        cosmology: The parameters that the file's header states.
        mass_definition: Of `log_m`: "vir", "200m" or "200c".
    """

    log_m: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    host: np.ndarray | None
    rank: np.ndarray
    box_size: float
    redshift: float
    cosmology: dict[str, float]
    mass_definition: str = "vir"

    def check_box_is_filled(self) -> None:
        """Raise `InputError` if the largest periodic gap along an axis shows that part of the box is empty."""
        ordered = np.sort(self.position, axis=0)
        gap = np.diff(ordered, axis=0, append=ordered[:1] + self.box_size).max()
        # For N uniform points the largest gap is about ln(N) / N of the box. Haloes in one cell count as one point.
        cell_count = len(np.unique((self.position * 20 / self.box_size).astype(int) @ [400, 20, 1]))
        if gap > self.box_size * max(0.02, 30 / cell_count):
            raise InputError(
                f"the haloes fill only {self.box_size - gap:.4g} of a box of {self.box_size:g} Mpc/h along one axis: "
                "give the whole snapshot, positions in Mpc/h, and the correct --box-size (box_size=)"
            )


def read_haloes(source: Any, box_size: float | None = None, columns: Mapping[str, str] | None = None) -> HaloCatalog:
    """Read one snapshot from Subfind, AHF, Rockstar or Consistent Trees, or any table of the same quantities.

    Args:
        source: A path, an astropy table, a data frame or a dict of arrays, with masses, positions and velocities.
        box_size: The side of the periodic box in Mpc/h. Required unless the file states it.
        columns: Column names by role: mass, x, y, z, vx, vy, vz, id, host, rank, scale.
    """
    table = HaloTable(source, ("vir", "200m", "200c"), columns, box_size)
    mass = read_masses(table, "mass", "Msun/h").clip(1)
    if table.box_size is None:
        raise InputError("the haloes' box size is unknown: give it in Mpc/h with --box-size (box_size=)")
    position = table.read_positions()
    # A host column needs an id column, unless the user named it: then the missing one is reported.
    has_hosts = "host" in table and ("id" in table or "host" in (columns or {}))
    host = read_host_indices(table, table) if has_hosts else None
    rank = table.read_numbers("rank") if "rank" in table else mass
    catalog = HaloCatalog(
        np.log10(mass),
        position,
        table.read_velocities(),
        host,
        # Subhaloes without a rank, such as those without stars, follow the others in order of mass.
        np.where(rank > 0, rank, -1 / mass),
        table.box_size,
        max(table.header.get("redshift", 0.0), 0.0),
        {name: table.header[name] for name in _COSMOLOGY_NAMES if name in table.header},
        infer_mass_definition(table.get_column("mass").name),
    )
    # A file that states its box size may be a part of a snapshot, which is valid until it supplies a mock's hosts.
    if "box_size" not in table.header:
        catalog.check_box_is_filled()
    return catalog
