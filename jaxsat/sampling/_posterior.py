"""A fit's result, and the file that stores it (docs/results.md)."""

import html
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Table

from jaxsat.io import StoredFormat
from jaxsat.sampling._diagnostics import Diagnostics
from jaxsat.sampling._exports import convert_to_arviz, convert_to_getdist
from jaxsat.sampling._metadata import RunMetadata

_FORMAT = StoredFormat("jaxsat posterior", 1, "give the posterior.h5 that a fit wrote")
# The probability that a correct model fails any of its predictive checks.
_FAMILY_WISE_ERROR_RATE = 0.01


@dataclass(frozen=True, repr=False)
class Posterior:
    """The result of a fit: its draws, its settings and a record of the run.

    Args:
        draws: The free and derived parameters by name, each with shape (chain, draw).
        stats: `ln_density`, `ln_likelihood`, `acceptance`, `steps` and `diverging`, each with shape (chain, draw).
        settings: The inputs of the fit as JSON values: `priors`, `fixed`, `sampler`, `seed` and those of the model.
        run: The read-only record of the run. Any other mapping is converted. `with_metadata` adds to it.
        sealed: For a blinded posterior, the compressed originals, which `jaxsat.unblind` restores.
    """

    draws: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    settings: dict[str, Any]
    run: RunMetadata
    sealed: bytes | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "run", RunMetadata(self.run))

    def with_metadata(self, **entries: Any) -> Self:
        """Return a copy whose `run` has the JSON values `entries` added or replaced. The draws are shared."""
        return replace(self, run=self.run | entries)

    @property
    def diagnostics(self) -> Diagnostics:
        if pooled := self.run.pooled:
            return Diagnostics(**pooled["diagnostics"])
        return Diagnostics.of(self.draws, self.stats["diverging"])

    @property
    def faults(self) -> list[str]:
        """Why the run has not converged. Empty if it has."""
        if pooled := self.run.pooled:
            return pooled["faults"]
        targets = self.settings["sampler"]
        return (self.run.sampler_faults or []) + self.diagnostics.faults(targets["ess"], targets["r_hat"])

    @property
    def converged(self) -> bool:
        return not self.faults

    @property
    def blinded(self) -> bool:
        """Whether the cosmological draws carry secret offsets."""
        return "blinded" in self.run

    @property
    def failed_checks(self) -> list[str]:
        """The predictive checks with p below 0.01 over their number (Bonferroni), or with p = NaN."""
        p_values = self.run.predictive_p_values or {}
        return [name for name, p_value in p_values.items() if not p_value * len(p_values) >= _FAMILY_WISE_ERROR_RATE]

    def describe_failed_checks(self) -> str:
        """One sentence that names the failed predictive checks. Empty if there are none."""
        p_values = self.run.predictive_p_values or {}
        details = [f"{name.replace('_', ' ')}, p = {p_values[name]:.2g}" for name in self.failed_checks]
        if not details:
            return ""
        return (
            f"The model FAILS {len(details)} of {len(p_values)} predictive checks ({'; '.join(details)}), "
            "so the parameters may be biased."
        )

    def parameter_sets(self, count: int) -> dict[str, np.ndarray]:
        """Evenly spaced draws of all the likelihood's parameters, fixed ones included."""
        indices = np.linspace(0, self.stats["steps"].size - 1, count).astype(int)
        fixed = {name: np.full(count, value) for name, value in self.settings["fixed"].items()}
        return {name: self.draws[name].ravel()[indices] for name in self.settings["priors"]} | fixed

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        diagnostics = self.diagnostics
        parameters = {
            name: {
                "mean": float(values.mean()),
                "sd": float(values.std(ddof=1)),
                **{f"q{level}": float(np.percentile(values, level)) for level in (16, 50, 84)},
                "ess": diagnostics.ess[name],
                "r_hat": diagnostics.r_hat[name],
            }
            for name, values in self.draws.items()
        }
        state = {"converged": self.converged, "faults": self.faults, "divergences": diagnostics.divergences}
        head: dict[str, Any] = {"format_version": _FORMAT.version}
        if "predictive_p_values" in self.run:
            head["failed_checks"] = self.failed_checks
        if self.blinded:
            head["blinded"] = self.run.blinded
        head |= {"parameters": parameters, "fixed": self.settings["fixed"]}
        return head | state | {name: value for name, value in self.run.items() if name != "pooled"}

    def table(self) -> Table:
        """Each parameter's mean, standard deviation, quantiles and diagnostics."""
        table = Table([{"parameter": name, **row} for name, row in self.summary()["parameters"].items()])
        for name in table.colnames[1:]:
            table[name].format = {"ess": ".0f", "r_hat": ".3f"}.get(name, ".4g")
        return table

    def __repr__(self) -> str:
        return "\n".join([self._format_headline(), *self.table().pformat(max_lines=-1, max_width=-1)])

    def _repr_html_(self) -> str:
        rows = self.table().pformat(max_lines=-1, max_width=-1, html=True)
        return "".join([f"<p>{html.escape(self._format_headline())}</p>", *rows])

    def _format_headline(self) -> str:
        state = "converged" if self.converged else f"not converged ({'; '.join(self.faults)})"
        headline = "Posterior of {} chains × {} draws, {}".format(*self.stats["steps"].shape, state)
        return f"{self.describe_failed_checks()} {headline}{', blinded' if self.blinded else ''}".lstrip()

    def to_arviz(self) -> Any:
        """An `InferenceData` under ArviZ 0.x, and a `DataTree` under 1.x."""
        return convert_to_arviz(self)

    def to_getdist(self) -> Any:
        """An `MCSamples`, with labels, and the bounds of the priors as its ranges."""
        return convert_to_getdist(self)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write an HDF5 file. A failed write leaves any older file as it was."""
        with _FORMAT.open_for_writing(Path(path), overwrite) as file:
            file["settings"], file["run"] = json.dumps(self.settings), json.dumps(dict(self.run))
            for name, arrays in (("draws", self.draws), ("stats", self.stats)):
                file.create_group(name, track_order=True).update(arrays)
            if self.sealed is not None:
                file["sealed"] = np.frombuffer(self.sealed, np.uint8)
            diagnostics = self.diagnostics
            for name, draws in file["draws"].items():
                draws.attrs.update(ess=diagnostics.ess[name], r_hat=diagnostics.r_hat[name])

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a posterior.h5, or the directory that holds one."""
        path = Path(path) / "posterior.h5" if Path(path).is_dir() else Path(path)
        with _FORMAT.open_for_reading(path) as file:
            draws, stats = ({name: array[()] for name, array in file[group].items()} for group in ("draws", "stats"))
            sealed = file["sealed"][()].tobytes() if "sealed" in file else None
            return cls(draws, stats, json.loads(file["settings"][()]), json.loads(file["run"][()]), sealed)
