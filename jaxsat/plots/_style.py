"""The labels, colours and canvases that the figures share."""

from collections.abc import Mapping
from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsat.model import LABELS

# The true value of each parameter, where it is known.
type Truth = Mapping[str, float] | None

MODEL_COLOUR, DATA_COLOUR, TRUTH_COLOUR, PLANCK_COLOUR = "#0072B2", "#222222", "#D55E00", "#009E73"
COLOURS: tuple[str, ...] = (MODEL_COLOUR, TRUTH_COLOUR, PLANCK_COLOUR, DATA_COLOUR)
COLOURS += ("#CC79A7", "#E69F00", "#56B4E9", "#999999", "#882255", "#999933")

MASS_LABEL = r"$\log M_\mathrm{vir}\ [M_\odot/h]$"
LUMINOSITY_LABEL = r"$\log L\ [L_\odot/h^2]$"
# The parameters of the satellite-mass relation and of cluster counts.
_RELATION_LABELS = {
    "amplitude": "$A$",
    "slope": r"$\beta$",
    "scatter": r"$\sigma$",
    "total_amplitude": r"$A_\lambda$",
    "total_slope": r"$\beta_\lambda$",
    "ln_amplitude_shift": r"$\Delta \ln A$",
    "ln_slope_shift": r"$\Delta \ln \beta$",
    "log_a_s": r"$\log_{10} A_s$",
    "scale_factor": "$a$",
}


def ensure_figure(figure: Figure | None, size: tuple[float, float], layout: Any = "constrained") -> Figure:
    """Return `figure`, or create one with pyplot, so that a notebook displays it.

    Args:
        figure: An existing figure, or None.
        size: The width and height of a new figure, in inches.
        layout: Matplotlib's layout engine for a new figure.

    Returns:
        The figure to draw on.
    """
    return pyplot.figure(figsize=size, layout=layout) if figure is None else figure


def ensure_axes(axes: Axes | None, size: tuple[float, float] = (5.2, 4.2)) -> Axes:
    """Return `axes`, or create them in a new figure.

    Args:
        axes: Existing axes, or None.
        size: The width and height of a new figure, in inches.

    Returns:
        The axes to draw on.
    """
    return ensure_figure(None, size).add_subplot() if axes is None else axes


def format_label(name: str, blinded: bool = False) -> str:
    """Format the axis label of a parameter.

    Args:
        name: The parameter's name.
        blinded: Whether to mark the parameter as blinded.

    Returns:
        Its symbol in Matplotlib's mathtext or, if it has none, its name.
    """
    return LABELS.get(name, _RELATION_LABELS.get(name, escape_label(name))) + (" (blinded)" if blinded else "")


def escape_label(text: str) -> str:
    """Escape a label that Matplotlib would parse as mathtext, or omit from a legend for its leading underscore.

    Args:
        text: Arbitrary text, such as a directory's name.

    Returns:
        A label that displays as `text`.
    """
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))
