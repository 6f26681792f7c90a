"""The read-only record of how a posterior was obtained (docs/results.md)."""

import copy
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self


class RunMetadata(Mapping[str, Any]):
    """The type of `Posterior.run`: a read-only mapping from names to JSON values.

    The standard entries are also typed attributes, which are None where a run does not have them. So `run.seconds`
    and `run["seconds"]` are the same. Other entries, such as those of a model, are read by key only.
    `run | entries` and `Posterior.with_metadata` return updated copies.

    Args:
        entries: The values by name. They are copied.

    Attributes:
        algorithm: "surrogate" or "nuts".
        chain_method: How the chains were distributed over the devices.
        gradient_evaluations: The number of exact evaluations of ln L with its gradient.
        value_evaluations: The number of exact evaluations of ln L without its gradient.
        seconds: The wall time up to the last draw, in s.
        versions: The version of each package that determines the draws.
        sampler_faults: Convergence problems that the draws do not show, such as an unsampled mode.
        ln_evidence: The natural logarithm of the evidence.
        ln_evidence_error: The standard error of `ln_evidence`.
        data: A hash of the data. Evidences are comparable only where it is the same.
        truth: The true value of each parameter, for simulated data.
        predictive_p_values: The p-value of each predictive check.
        pressing_on_prior: "lower" or "upper" for each parameter whose posterior is at that end of its prior.
        blinded: The shifted `parameters`, and the `key_id` that identifies their offsets.
        pooled: The `diagnostics` and `faults` of a posterior that pools several runs.
    """

    __slots__ = ("_entries",)

    algorithm: str | None
    chain_method: str | None
    gradient_evaluations: int | None
    value_evaluations: int | None
    seconds: float | None
    versions: dict[str, str] | None
    sampler_faults: list[str] | None
    ln_evidence: float | None
    ln_evidence_error: float | None
    data: str | None
    truth: dict[str, float] | None
    predictive_p_values: dict[str, float] | None
    pressing_on_prior: dict[str, str] | None
    blinded: dict[str, Any] | None
    pooled: dict[str, Any] | None

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries: dict[str, Any] = copy.deepcopy(dict(entries))

    def __getitem__(self, name: str) -> Any:
        # A copy, so that nested lists and dicts cannot be modified either.
        return copy.deepcopy(self._entries[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __or__(self, entries: Mapping[str, Any]) -> Self:
        return type(self)({**self._entries, **entries})

    def __repr__(self) -> str:
        return f"RunMetadata({self._entries!r})"

    # Hidden from type checkers, which would otherwise accept any attribute name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in RunMetadata.__annotations__:
                raise AttributeError(f"RunMetadata has no attribute {name!r}")
            return self.get(name)
