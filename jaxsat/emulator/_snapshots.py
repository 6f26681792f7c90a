"""The table on which an emulator is trained: one fit of (A, β, σ) for each snapshot of each simulation."""

import csv
import warnings
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology, sigma_r
from jaxsat.errors import InputError
from jaxsat.numerics import Real, check_range
from jaxsat.settings import validate_names

INPUTS = ("omega_m", "omega_b", "sigma_8", "h", "z")
OUTPUTS = ("amplitude", "slope", "scatter")
MASS_DEFINITIONS = ("200c", "vir")
MAX_SNAPSHOTS = 2000
# Magneticum's C8, which the paper pivots on, and its pivot in the scale factor.
WMAP7 = {"omega_m": 0.272, "omega_b": 0.0456, "sigma_8": 0.809, "h": 0.704}
PIVOT_SCALE_FACTOR = 0.87
# Values outside these are input errors, such as H₀ for h, and are rejected.
_VALID_RANGES = {
    "omega_m": (0.01, 1.0),
    "omega_b": (0.001, 0.2),
    "sigma_8": (0.1, 3.0),
    "h": (0.2, 1.5),
    "z": (0.0, 10.0),
}


@dataclass(frozen=True)
class Snapshots:
    """A training table, with one fit of the satellite-mass relation for each snapshot. Build it with `from_columns`.

    Rows with the same four cosmological parameters belong to one simulation. Indexing selects rows.

    Args:
        inputs: Ωm, Ωb, σ8, h and z, with shape (snapshot, 5).
        outputs: A, β and σ, with shape (snapshot, 3).
    """

    inputs: np.ndarray
    outputs: np.ndarray

    @classmethod
    def from_columns(cls, **columns: Any) -> Self:
        """Build a validated table. A row that repeats another exactly is kept once.

        Args:
            **columns: An array of shape (snapshot,), or one value for all rows, for each of omega_m, omega_b, sigma_8,
                h, z, amplitude, slope and scatter. The last three must be positive.

        Returns:
            The table, of 1 to 2,000 rows.
        """
        validate_names(columns, INPUTS + OUTPUTS, "column")
        if missing := [name for name in INPUTS + OUTPUTS if name not in columns]:
            raise InputError(f"the snapshots have no {missing[0]}: give {', '.join(INPUTS + OUTPUTS)}")
        if len({np.size(column) for column in columns.values()} - {1}) > 1:
            raise InputError("the snapshots' columns differ in length: give one value of each for every snapshot")
        rows = np.stack(np.broadcast_arrays(*(np.ravel(columns[name]).astype(float) for name in INPUTS + OUTPUTS)), -1)
        if not 0 < len(rows) <= MAX_SNAPSHOTS:
            raise InputError(f"there are {len(rows):,} snapshots: give 1 to {MAX_SNAPSHOTS:,}")
        for name, values in zip(INPUTS + OUTPUTS, rows.T, strict=True):
            _check_column(name, values)
        rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
        if duplicate_count := len(rows) - len(np.unique(rows[:, : len(INPUTS)], axis=0)):
            message = f"{duplicate_count} snapshots duplicate another's cosmology and redshift with other values"
            warnings.warn(f"{message}: check that the table has one mass definition", stacklevel=2)
        return cls(rows[:, : len(INPUTS)], rows[:, len(INPUTS) :])

    @classmethod
    def magneticum(cls, mass_def: str = "200c") -> Self:
        """Load the 53 snapshots of 15 Magneticum cosmologies that Ragagnin et al. (2023) released.

        Args:
            mass_def: The definition of halo mass and radius, "200c" or "vir".

        Returns:
            The table.
        """
        validate_names([mass_def], MASS_DEFINITIONS, "mass definition")
        lines = files("jaxsat.emulator").joinpath("data/magneticum.csv").read_text(encoding="utf-8").splitlines()
        rows = [row for row in csv.DictReader(x for x in lines if x[0] != "#") if row["mass_def"] == mass_def]
        return cls.from_columns(**{name: [row[name] for row in rows] for name in INPUTS + OUTPUTS})

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.inputs[rows], self.outputs[rows])

    @property
    def simulation_index(self) -> np.ndarray:
        """The index of each row's simulation, with shape (snapshot,)."""
        return np.unique(self.inputs[:, :4], axis=0, return_inverse=True)[1].ravel()

    @property
    def simulation_count(self) -> int:
        """The number of distinct cosmologies."""
        return int(self.simulation_index.max()) + 1

    @property
    def ln_inputs(self) -> np.ndarray:
        """`compute_ln_inputs` of each row, with shape (snapshot, 5)."""
        return np.stack(_compute_ln_ratios(np, *self.inputs.T), -1)


def compute_ln_inputs(cosmo: Cosmology, z: Real) -> Array:
    """Compute ln(parameter / pivot) for Ωm, Ωb, σ8, h and the scale factor (Ragagnin et al. 2023, eq. 8).

    The pivots are 0.272, 0.0456, 0.809, 0.704 and 0.87.

    Args:
        cosmo: A ΛCDM cosmology without massive neutrinos. Its fields broadcast with `z`.
        z: The redshift.

    Returns:
        An array of shape (5, ...).
    """
    sigma_8 = sigma_r(8.0, 0.0, cosmo) if cosmo.sigma_8 is None else cosmo.sigma_8
    for name, default in (("w0", -1.0), ("wa", 0.0), ("m_nu", 0.0)):
        if (value := getattr(cosmo, name)) is not None:
            sigma_8 = sigma_8 + 0 * check_range(
                jnp.asarray(value), default, default, f"{name}, which the emulator keeps fixed,"
            )
    inputs = zip(INPUTS, (cosmo.omega_m, cosmo.omega_b, sigma_8, cosmo.h, z), strict=True)
    checked = (check_range(jnp.asarray(value), *_VALID_RANGES[name], name) for name, value in inputs)
    return jnp.stack(jnp.broadcast_arrays(*_compute_ln_ratios(jnp, *checked)))


def _compute_ln_ratios(xp: Any, *inputs: Any) -> list[Any]:
    ratios = [value / pivot for value, pivot in zip(inputs[:4], WMAP7.values(), strict=True)]
    return [xp.log(ratio) for ratio in (*ratios, 1 / (PIVOT_SCALE_FACTOR * (1 + inputs[4])))]


def _check_column(name: str, values: np.ndarray) -> None:
    if name in _VALID_RANGES:
        low, high = _VALID_RANGES[name]
        is_valid, requirement = (values >= low) & (values <= high), f"give a number from {low:g} to {high:g}"
    else:
        is_valid, requirement = (
            (values > 0) & np.isfinite(values),
            "it is emulated in its logarithm, so give a positive number",
        )
        requirement += ", such as the posterior's median" if name == "scatter" else ""
    if not is_valid.all():
        raise InputError(f"{name} is {values[~is_valid][0]:g} in row {np.argmin(is_valid) + 1}: {requirement}")
