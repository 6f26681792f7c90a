"""The mean and covariance of a Markov chain in the text format of GetDist and Cobaya."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxsat.errors import InputError
from jaxsat.io import NamedColumns, translate_read_errors
from jaxsat.probes._gaussian import GaussianLikelihood

# The column names of CosmoMC, CAMB and CLASS.
_ALIASES = {
    "omega_m": ("omegam", "Omega_m"),
    "omega_b": ("omegab", "Omega_b"),
    "sigma_8": ("sigma8",),
    "s_8": ("S8",),
    "h": ("H0",),
    "n_s": ("ns",),
    "a_s": ("As", "A_s"),
    "w0": ("w", "w0_fld"),
    "wa": ("wa_fld",),
    "m_nu": ("mnu",),
    "omega_b_h2": ("ombh2", "omegabh2"),
    "omega_c_h2": ("omch2", "omegach2", "omega_cdm"),
    "omega_m_h2": ("omegamh2",),
}
_MIN_EFFECTIVE_ROW_COUNT = 50


def read_chain(
    root: str | Path, names: Sequence[str] = ("omega_m", "sigma_8"), *, burn_in: float = 0.3
) -> GaussianLikelihood:
    """Approximate a chain by the Gaussian with its weighted mean and covariance.

    The chain's other parameters are marginalised, and its prior becomes part of the likelihood.

    Args:
        root: The path that ROOT.1.txt, ROOT_1.txt or ROOT.txt start with, or one such file alone. The first column is
            the weight. Columns are named by a header, as in Cobaya, or by ROOT.paramnames, as in GetDist.
        names: The parameters to keep, by jaxsat's names. Usual column names, such as omegam and H0, are recognised.
        burn_in: The fraction of each file's rows to drop from its start.

    Returns:
        The likelihood.
    """
    if not 0 <= burn_in < 1:
        raise InputError(f"burn_in must be a fraction from 0 to below 1, got {burn_in:g}")
    names = [names] if isinstance(names, str) else list(names)
    files = [_read_chain_file(path, names) for path in _find_chain_files(Path(root))]
    weights, *values = np.hstack([columns[:, int(burn_in * columns.shape[1]) :] for columns in files])
    if weights.min() < 0:
        raise InputError(f"the chain {root} has the negative weight {weights.min():g} in its first column")
    effective_count = weights.sum() ** 2 / np.sum(weights**2) if weights.any() else 0
    if effective_count < _MIN_EFFECTIVE_ROW_COUNT:
        raise InputError(
            f"the chain {root} has {effective_count:.0f} effective rows after burn-in, "
            f"and a covariance needs at least {_MIN_EFFECTIVE_ROW_COUNT}"
        )
    if constant := [name for name, column in zip(names, values, strict=True) if np.ptp(column) == 0]:
        raise InputError(f"{constant[0]} is constant in the chain {root}: leave it out")
    return GaussianLikelihood(names, np.average(values, 1, weights), np.cov(values, aweights=weights, ddof=0))


def _find_chain_files(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    pattern = re.compile(re.escape(root.name) + r"([._]\d+)?\.txt")
    if paths := sorted(path for path in root.parent.glob("*.txt") if pattern.fullmatch(path.name)):
        return paths
    raise InputError(f"there is no chain {root}.1.txt, {root}_1.txt or {root}.txt: check the path")


def _read_chain_file(path: Path, names: list[str]) -> np.ndarray:
    """The weights and then the parameters, with shape (1 + names, rows)."""
    header_names = {"weight": ["weight", "minuslogpost"]} | {name: [name, *_ALIASES.get(name, ())] for name in names}
    table = NamedColumns(path, f"the chain {path}", header_names).table
    if table.colnames[0] == "col1":
        parameter_names = _read_parameter_names(path)
        if len(parameter_names) + 2 != len(table.colnames):
            raise InputError(
                f"{path} has {len(table.colnames)} columns, but its .paramnames file has {len(parameter_names)} names: "
                "there must be two more columns, for the weight and −ln P"
            )
        table.rename_columns(table.colnames[2:], parameter_names)
    elif table.colnames[0].lower() not in ("weight", "weights"):
        raise InputError(f"the first column of the chain {path} must be weight, got {table.colnames[0]!r}")
    selected = {"weight": table.colnames[0]} | {name: _find_column(name, table.colnames, path) for name in names}
    columns = NamedColumns(table, f"the chain {path}", header_names, selected)
    return np.array([columns.read_finite(role) / (100 if selected[role] == "H0" else 1) for role in ("weight", *names)])


def _find_column(name: str, column_names: list[str], path: Path) -> str:
    candidates = (*_ALIASES.get(name, ()), name)
    # In a chain from CLASS, which has omega_cdm, these two names mean Ω h².
    if "omega_cdm" in column_names and name in ("omega_b", "omega_m"):
        candidates = candidates[:-1]
    if column_name := next((x for x in candidates if x in column_names), None):
        return column_name
    raise InputError(
        f"the chain {path} has no {name} column ({', '.join(candidates)}) among {', '.join(column_names[2:42])}"
    )


def _read_parameter_names(path: Path) -> list[str]:
    """GetDist's file has a name and a label on each line. An asterisk marks a derived parameter."""
    candidates = [path.with_name(f"{stem}.paramnames") for stem in (path.stem, re.sub(r"[._]\d+$", "", path.stem))]
    names_path = next((x for x in candidates if x.is_file()), candidates[-1])
    with translate_read_errors(names_path, f"{path} has no header, so it needs this file to name its columns"):
        lines = names_path.read_text(encoding="utf-8-sig").splitlines()
    return [line.split()[0].rstrip("*") for line in lines if line.strip()]
