"""Ownership of an output directory that has no manifest: one from jaxsat 0.5, or a copy without hidden files."""

import json
from pathlib import Path
from typing import Any

_FIT_FILES = (
    "posterior.h5 checkpoint.h5 grid/omega_m=*.h5 primaries.csv secondaries.csv cosmology.png corner.png baryons.png "
    "central_luminosity.png luminosity_function.png velocity_dispersion.png kurtosis.png multiplicity.png "
    "radial_profile.png grid_clf.png grid_anisotropy.png grid_luminosity_function.png"
)
_COMPARE_FILES = "contours.png s_8.png ln_likelihood.png"
# For each command, a key of its summary.json and the patterns of its files. The first match applies.
_SIGNATURES = {
    "fit": ("catalog", _FIT_FILES),
    "study": ("finished", f"{_COMPARE_FILES} baryons.png checkpoint.h5"),
    "compare": ("ln_bayes_factors", _COMPARE_FILES),
    "look": ("square_degrees", "sky.png luminosity.png selection.png sample.h5"),
    "mock": ("without_redshift", "galaxies.csv.gz haloes.csv.gz truth.json survey.toml"),
    "validate": ("mocks", "pulls.png coverage.png"),
    "forecast": ("fisher", "cosmology.png"),
    "abundance count": ("simulation", "counts.csv counts.png"),
    "abundance fit": ("maximum_likelihood", "posterior.h5 relation.png corner.png"),
    "clusters forecast": ("cases", "contours.png multipliers.png"),
    "clusters fit": ("least_chi_square", "posterior.h5 counts.png corner.png"),
    "emulator train": ("training_range", "emulator.h5 response.png"),
    "emulator validate": ("comparisons", "residuals.png response.png"),
    "emulator mock": ("relation", "counts.csv counts.png"),
    "abundance power-law": ("gradient_evaluations", "posterior.h5 power_law.png corner.png"),
}


def infer_manifest(directory: Path, command: str) -> tuple[str, list[str], bool]:
    """The command that wrote `directory`, its files and whether it is blinded. `command` resolves ambiguous cases."""
    summary = _read_summary(directory)
    if summary is None:
        # A run that was interrupted before its first result. A byte search also recognises a truncated file.
        path = directory / "checkpoint.h5"
        if path.is_file() and b"jaxsat checkpoint" in _read_prefix(path):
            return command if command in ("study", "demo") else "fit", [path.name], False
        return command, [], False

    # `look` writes an empty summary with its guessed survey, before the selection.
    owners = [name for name, (key, _) in _SIGNATURES.items() if key in summary] or ["look"] * (len(summary) == 1)
    if not owners:
        return command, [], False
    owner, label_keys = owners[0], {"study": "finished", "compare": "parameters", "clusters forecast": "cases"}
    names = [f"{label}.h5" for label in summary.get(label_keys.get(owner, ""), ())]
    if owner == "compare" and any((directory / name).is_file() for name in names):
        owner = "study"
    for pattern in _SIGNATURES[owner][1].split():
        names += [path.relative_to(directory).as_posix() for path in directory.glob(pattern)]
    if owner == "look" and (path := directory / "survey.toml").is_file():
        text = _read_prefix(path)
        if text.startswith(b"# The survey file is a guess"):
            names += [path.name, *(["footprint.fits"] if b'"footprint.fits"' in text else [])]
    if owner == "fit" and command == "demo" and summary["catalog"] is None:
        owner = "demo"
    return owner, [*names, "summary.json"], bool(summary.get("blinded"))


def _read_summary(directory: Path) -> dict[str, Any] | None:
    try:
        summary = json.loads((directory / "summary.json").read_bytes())
    except (OSError, ValueError):
        return None
    return summary if isinstance(summary, dict) and "format_version" in summary else None


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)
