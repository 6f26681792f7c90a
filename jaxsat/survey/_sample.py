"""The selected primaries and secondaries, and the file that stores them (docs/results.md)."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxsat.io import StoredFormat
from jaxsat.survey._identifiers import Identifiers
from jaxsat.survey._luminosity_function import FieldDensity, LuminosityFunction
from jaxsat.survey._survey import Survey
from jaxsat.survey._tertiaries import Tertiaries

SAMPLE_FORMAT = StoredFormat("jaxsat sample", 2, "give the sample.h5 that `jaxsat look` wrote")
"""The format of sample.h5."""
JACKKNIFE_REGION_COUNT = 200
"""The approximate number of sky regions in `Primaries.region`."""


@dataclass(frozen=True)
class Primaries:
    """The candidate central galaxies of a sample. Each array has shape (primaries,).

    Args:
        row: The row index in the user's table, from 0.
        log_l: log₁₀ L, in L☉/h².
        redshift: The redshift, in the CMB frame.
        completeness: The probability that a secondary in the cone was observed.
        region: The index of the sky region, for jackknife errors. None in a sample of format version 1.
    """

    row: np.ndarray
    log_l: np.ndarray
    redshift: np.ndarray
    completeness: np.ndarray
    region: np.ndarray | None = None


@dataclass(frozen=True)
class Secondaries:
    """The candidate satellites of a sample. Each array has shape (secondaries,).

    Args:
        row: The row index in the user's table, from 0.
        host: The index into `Primaries`, in ascending order.
        r_p: The projected separation from the primary, in physical Mpc/h of the fiducial cosmology.
        velocity: The line-of-sight velocity relative to the primary, in km/s.
        velocity_error: The error of `velocity`, from both redshifts, in km/s.
        weight: The correction for neighbours without a redshift, with a mean of 1 in each cone.
    """

    row: np.ndarray
    host: np.ndarray
    r_p: np.ndarray
    velocity: np.ndarray
    velocity_error: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Sample:
    """All the data that the likelihood uses. `select` creates one.

    Args:
        survey: The settings of the selection.
        primaries: The candidate central galaxies.
        secondaries: The candidate satellites.
        identifiers: The ids and positions of both. None in a file of format version 1.
        luminosity_function: The measured number densities.
        field: The smooth luminosity function that scales the interlopers.
        collided: The fraction of pairs within the collision radius that lose a redshift.
        overlooked: The fraction of galaxies that cannot veto a primary, because they have no row or a wrong imputed
            redshift.
        tertiaries: The counts in an annulus around each cone. None in a file of format version 1.
    """

    survey: Survey
    primaries: Primaries
    secondaries: Secondaries
    identifiers: Identifiers | None = dataclasses.field(default=None, kw_only=True)
    luminosity_function: LuminosityFunction
    field: FieldDensity
    collided: float = 0.0
    overlooked: float = 0.0
    tertiaries: Tertiaries | None = None

    @property
    def multiplicity(self) -> np.ndarray:
        """The number of secondaries of each primary."""
        return np.bincount(self.secondaries.host, minlength=len(self.primaries.row))

    @property
    def exposure(self) -> np.ndarray:
        """For each primary, the range of log₁₀ L down to the flux limit, times the completeness."""
        primaries = self.primaries
        return primaries.completeness * np.maximum(
            primaries.log_l - self.survey.compute_log_l_limit(primaries.redshift), 1e-6
        )

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of "primaries", "primaries_with_secondaries" and "secondaries"."""
        return {
            "primaries": len(self.primaries.row),
            "primaries_with_secondaries": int(np.count_nonzero(self.multiplicity)),
            "secondaries": len(self.secondaries.row),
        }

    def __repr__(self) -> str:
        template = "{primaries:,} primaries, {primaries_with_secondaries:,} of them with {secondaries:,} secondaries"
        return template.format(**self.counts)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write an HDF5 file at `path`. An existing file is replaced only with `overwrite`."""
        with SAMPLE_FORMAT.open_for_writing(Path(path), overwrite) as file:
            file["survey"] = self.survey.model_dump_json()
            file.attrs.update(collided=self.collided, overlooked=self.overlooked)
            for name in _PARTS:
                if (part := getattr(self, name)) is not None:
                    file.create_group(name).update({key: x for key, x in vars(part).items() if x is not None})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the sample.h5 at `path`."""
        with SAMPLE_FORMAT.open_for_reading(Path(path)) as file:
            names = [name for name in _PARTS if name not in ("identifiers", "tertiaries") or name in file]
            parts = {name: _PARTS[name](**{key: x[()] for key, x in file[name].items()}) for name in names}
            parts |= {name: float(file.attrs[name]) for name in ("collided", "overlooked")}
            return cls(Survey(**json.loads(file["survey"][()])), **parts)


_PARTS: dict[str, Any] = {
    "identifiers": Identifiers,
    "primaries": Primaries,
    "secondaries": Secondaries,
    "luminosity_function": LuminosityFunction,
    "field": FieldDensity,
    "tertiaries": Tertiaries,
}
