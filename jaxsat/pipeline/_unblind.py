"""`jaxsat.unblind`: removing the blinding offsets from a result."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from jaxsat import plots
from jaxsat.errors import InputError
from jaxsat.inference import Posterior
from jaxsat.output import Manifest, Output, define_command, unblind_posterior
from jaxsat.pipeline._compare import COMPARISON_FILES
from jaxsat.pipeline._study import report_study

# The figures of a fit that show cosmological parameters.
BLINDED_FIGURES: dict[str, Any] = {"cosmology.png": plots.plot_cosmology, "corner.png": plots.plot_corner}


def unblind(run: Posterior | str | Path, *, quiet: bool = False) -> Posterior | dict[str, Posterior]:
    """Remove the blinding offsets. No key is needed, and the result is that of the same run without `blind`.

    Args:
        run: The output directory of a blinded `fit` or `study`, whose files are rewritten, or a blinded `Posterior`,
            which is left unchanged.
        quiet: Print nothing.

    Returns:
        The unblinded posterior or, for a study, the posteriors by label.
    """
    if isinstance(run, Posterior):
        return unblind_posterior(run)
    directory = Path(run)
    manifest = Manifest.load(directory, "fit")
    if manifest.command not in ("fit", "study") or not manifest.digests:
        raise InputError(f"{run} holds no result of `jaxsat fit` or `jaxsat study`: give the --out of one")
    if not manifest.blinded:
        raise InputError(f"{run} is not blinded")
    rewrite: Any = _rewrite_study if manifest.command == "study" else _rewrite_fit
    return define_command(manifest.command)(rewrite)(directory, quiet)


def draw_blinded_figures(posterior: Posterior) -> dict[str, Any]:
    """BLINDED_FIGURES by file name, drawn from `posterior` alone."""
    truth = posterior.run.truth
    return {name: partial(plot, posterior, truth=truth) for name, plot in BLINDED_FIGURES.items()}


def _rewrite_fit(directory: Path, quiet: bool) -> Posterior:
    output = Output(directory, ["posterior.h5", *BLINDED_FIGURES], overwrite=True, quiet=quiet)
    posterior = unblind_posterior(Posterior.load(directory))
    output.print_posterior(posterior, posterior.run.truth)
    figures = {name: draw for name, draw in draw_blinded_figures(posterior).items() if output.has_file(name)}
    output.write_unblinded(posterior.summary(), {"posterior.h5": posterior, **figures})
    return posterior


def _rewrite_study(directory: Path, quiet: bool) -> dict[str, Posterior]:
    output = Output(directory, COMPARISON_FILES, overwrite=True, quiet=quiet)
    try:
        labels = json.loads((directory / "summary.json").read_bytes())["parameters"]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"the study in {directory} has no final summary.json: resume it before unblinding") from error
    posteriors = {label: unblind_posterior(Posterior.load(directory / f"{label}.h5")) for label in labels}
    summary, figures = report_study(output, posteriors)
    output.write_unblinded(summary, {f"{label}.h5": posterior for label, posterior in posteriors.items()} | figures)
    return posteriors
