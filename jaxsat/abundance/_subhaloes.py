"""Counting the satellites in a simulation's tables, with the cuts of Ragagnin et al. (2023, §3 and §4)."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from jaxsat.abundance._counts import HaloCounts, Units, compute_solar_mass_factor, read_solar_masses
from jaxsat.abundance._membership import Members, find_members
from jaxsat.cosmology import Cosmology
from jaxsat.emulator import WMAP7
from jaxsat.errors import InputError
from jaxsat.halos import halo_radius
from jaxsat.io import HaloTable, check_against_header, read_masses
from jaxsat.settings import Settings

_LENGTH_UNITS = {"msun/h": "Mpc/h", "msun": "Mpc"}
# At the WMAP7 cosmology: M☉, M☉ and km/s.
_THRESHOLDS = {"stellar_mass": 2e11, "total_mass": 1e12, "v_peak": 400.0}


class Simulation(Settings):
    """The cosmology, redshift and units of one snapshot.

    Args:
        omega_m: Ωm.
        omega_b: Ωb. The cuts on stellar mass and halo mass require it.
        h: H₀ / (100 km/s/Mpc).
        z: The redshift.
        box_size: The comoving side of the periodic box. The default is that of the file's header, if it has one.
        units: "msun/h" for masses in M☉/h and comoving lengths in Mpc/h, or "msun" for M☉ and Mpc.
    """

    omega_m: float = Field(ge=0.05, le=1)
    omega_b: float | None = Field(default=None, gt=0, lt=0.2)
    h: float = Field(ge=0.2, le=1.5)
    z: float = Field(ge=0, le=10)
    box_size: float | None = Field(default=None, gt=0, lt=2e4)
    units: Units = "msun/h"

    @property
    def baryon_fraction_ratio(self) -> float:
        """Ωb/Ωm over that of WMAP7."""
        if self.omega_b is None:
            raise InputError(
                "the stellar-mass and halo-mass cuts scale with the baryon fraction: give --omega-b (omega_b)"
            )
        return self.omega_b / self.omega_m / (WMAP7["omega_b"] / WMAP7["omega_m"])


class Cuts(Settings):
    """The selection of satellites and haloes. The defaults are those of Ragagnin et al. (2023).

    Args:
        select: The property on which subhaloes are selected: "stellar_mass", "total_mass" or "v_peak". "matched_v_peak"
            finds the V_peak that selects as many satellites as the stellar-mass cut does.
        threshold: The cut in M☉ or km/s, at the WMAP7 cosmology. The defaults are 2e11, 1e12 and 400. A stellar mass is
            scaled in proportion to Ωb/Ωm, and a total mass in proportion to Ωm.
        mass_def: The definition of halo mass and radius, "200c" or "vir".
        min_satellites: Haloes are kept from the lowest 0.1 dex mass bin in which one has this many satellites.
        min_mass: A cut on halo mass in M☉, scaled as the stellar mass is. The paper's Appendix B uses 3e14.
    """

    select: Literal["stellar_mass", "total_mass", "v_peak", "matched_v_peak"] = "stellar_mass"
    threshold: float | None = Field(default=None, gt=0)
    mass_def: Literal["200c", "vir"] = "200c"
    min_satellites: int = Field(default=8, ge=0)
    min_mass: float | None = Field(default=None, gt=1e7)

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        if self.select != "v_peak" and (self.threshold or np.inf) < 40:
            raise ValueError(f"threshold = {self.threshold:g} looks like a logarithm: give a mass in M☉")
        return self

    def scale_threshold(self, role: str, simulation: Simulation) -> float:
        """Scale the threshold from WMAP7 to a simulation's cosmology.

        Args:
            role: "stellar_mass", "total_mass" or "v_peak".
            simulation: The snapshot.

        Returns:
            The threshold in M☉ or km/s.
        """
        threshold = self.threshold or _THRESHOLDS[role]
        if role == "stellar_mass":
            return threshold * simulation.baryon_fraction_ratio
        return threshold * simulation.omega_m / WMAP7["omega_m"] if role == "total_mass" else threshold


def count_satellites(
    haloes: Any,
    subhaloes: Any = None,
    *,
    simulation: Simulation,
    cuts: Cuts | None = None,
    columns: Mapping[str, str] | None = None,
) -> HaloCounts:
    """Count the satellites of each halo in one snapshot.

    Args:
        haloes: The haloes, or the haloes and subhaloes together, as a file, an astropy table, a data frame or a dict of
            arrays.
        subhaloes: The subhaloes, if they are in a separate table.
        simulation: The snapshot's cosmology, redshift and units.
        cuts: The selection. The default is `Cuts()`.
        columns: The name of the column for each role, where it is not recognised.

    Returns:
        The hosts that pass the cuts, with masses in M☉.
    """
    cuts = cuts or Cuts()
    role = "stellar_mass" if cuts.select == "matched_v_peak" else cuts.select
    threshold, scale = cuts.scale_threshold(role, simulation), compute_solar_mass_factor(simulation.units, simulation.h)
    hosts = _read_checked_table(haloes, "haloes", simulation, simulation.box_size, cuts, columns)
    satellites = hosts
    if subhaloes is not None:
        satellites = _read_checked_table(subhaloes, "subhaloes", simulation, hosts.box_size, cuts, columns)
        hosts.box_size = satellites.box_size
    mass = read_solar_masses(hosts, simulation.units, simulation.h)
    # The radius scales as the cube root of the mass, which is zero for haloes that the finder could not measure.
    unit_radius = float(halo_radius(14.0, simulation.z, Cosmology(simulation.omega_m), cuts.mass_def))
    radius = unit_radius * np.cbrt(mass.clip(0) * simulation.h / 1e14) * (1 + simulation.z) / (simulation.h * scale)

    min_mass = cuts.min_mass * simulation.baryon_fraction_ratio if cuts.min_mass else 0.0

    def count_members(members: Members) -> np.ndarray:
        return np.bincount(members.host_index[members.host_index >= 0], minlength=len(mass))

    def build_sample(members: Members, threshold: float) -> HaloCounts:
        rows = members.hosts[mass[members.hosts] > min_mass]
        if not len(rows):
            raise InputError(f"no host has a mass above {min_mass:.3g} M☉: lower --min-mass (min_mass)")
        metadata = cuts.model_dump() | {"threshold": threshold, "membership": members.method}
        metadata |= {
            "mass_column": hosts.get_column("mass").name,
            "without_a_mass": int(np.sum(mass[members.hosts] <= 0)),
        }
        return HaloCounts(mass[rows], count_members(members)[rows], metadata).apply_mass_cut(cuts.min_satellites)

    if role == "v_peak":
        values = satellites.read_finite(role, "km/s")
    else:
        values = scale * read_masses(satellites, role, simulation.units)
    members = find_members(hosts, satellites, values > threshold, radius)
    counts = build_sample(members, threshold)
    if cuts.select != "matched_v_peak":
        return counts
    v_peak, richness = satellites.read_finite("v_peak", "km/s"), count_members(members) * (mass >= counts.mass.min())
    threshold = _match_v_peak(find_members(hosts, satellites, v_peak > 0, radius), v_peak, richness)
    return build_sample(find_members(hosts, satellites, v_peak > threshold, radius), threshold)


def _read_checked_table(
    source: Any,
    description: str,
    simulation: Simulation,
    box_size: float | None,
    cuts: Cuts,
    columns: Mapping[str, str] | None,
) -> HaloTable:
    table = HaloTable(source, [cuts.mass_def], columns, box_size, _LENGTH_UNITS[simulation.units], description)
    supplied = simulation.model_dump(include={"omega_m", "omega_b", "h"}) | {"redshift": simulation.z}
    check_against_header(table.header, supplied)
    return table


def _match_v_peak(members: Members, v_peak: np.ndarray, richness: np.ndarray) -> float:
    """The median over haloes of the V_peak above which each has its `richness` of satellites (the paper's Fig. 2)."""
    order = np.lexsort((-v_peak[members.subhalo_index], members.host_index))
    host, ranked = (
        np.append(members.host_index[order], len(richness)),
        np.append(v_peak[members.subhalo_index][order], 0),
    )
    occupied = np.flatnonzero(richness)
    last = np.minimum(np.searchsorted(host, occupied) + richness[occupied] - 1, len(host) - 1)
    last = last[host[last] == occupied]
    if not len(last):
        raise InputError("no halo has satellites with both a stellar mass and a V_peak to match: check those columns")
    # Halfway to the next satellite down or, if there is none, just below the last.
    below = np.where(host[last + 1] == host[last], ranked[last + 1], 0.99 * ranked[last])
    return float(np.median(ranked[last] + below) / 2)
