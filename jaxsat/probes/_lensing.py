"""The likelihood of galaxy-galaxy lensing in luminosity bins."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
import scipy.linalg
from astropy.io import fits
from jax import Array

from jaxsat.errors import InputError
from jaxsat.io import check_covariance, read_array, translate_read_errors
from jaxsat.model import Model
from jaxsat.probes._halo_model import LOG_L_RANGE, RADIUS_RANGE, REDSHIFT_RANGE, predict_delta_sigma
from jaxsat.probes._probe import Parameters, Probe
from jaxsat.probes._tables import read_columns, read_settings, resolve_path
from jaxsat.settings import Settings
from jaxsat.survey import SOLAR_MAGNITUDE

_Edge = Annotated[float, pydantic.AllowInfNan()]
_COLUMNS = {
    "r_p": ("r_p", "r", "radius"),
    "delta_sigma": ("delta_sigma", "ds", "esd", "ΔΣ"),
    "error": ("error", "err", "delta_sigma_error", "delta_sigma_err", "ds_err", "esd_err"),
}


class LensingBin(NamedTuple):
    """The measured signal of one sample of lenses, which includes both centrals and satellites.

    Args:
        log_l_min: log₁₀ of the lower edge of luminosity, in L☉/h².
        log_l_max: That of the upper edge, which may be infinite.
        z: The effective redshift of the lenses.
        r_p: Projected radii in Mpc/h, with shape (n,).
        delta_sigma: ΔΣ in h M☉/pc², with shape (n,).
        covariance: Its covariance, with shape (n, n).
    """

    log_l_min: float
    log_l_max: float
    z: float
    r_p: np.ndarray
    delta_sigma: np.ndarray
    covariance: np.ndarray


class LensingLikelihood(Probe):
    """A Gaussian likelihood of ΔΣ in independent luminosity bins, with the mean of `predict_delta_sigma`.

    Two nuisance terms are integrated out analytically, so it adds no parameters to a fit: a calibration that multiplies
    the haloes' signal in all bins, and in each bin a point mass for the lenses' stars and subhaloes.

    Args:
        bins: The measurements. `bins` then holds them in comoving units, inside `radius_range`.
        comoving: Whether their radii and ΔΣ are comoving, as opposed to physical.
        radius_range: The comoving radii to use, in Mpc/h.
        calibration_error: The standard deviation of the calibration's normal prior, whose mean is 1.
        mass_to_light: The mean and the standard deviation of each point mass's normal prior, in M☉/h, over the
            luminosity at the bin's lower edge, in L☉/h². 0 omits the point masses.
        model: The baryon model, spectrum and ingredients, from `Model.of`. Give those of the fit.
    """

    kind = "lensing"

    def __init__(
        self,
        bins: Sequence[LensingBin],
        *,
        comoving: bool,
        radius_range: tuple[float, float] = (0.1, 30.0),
        calibration_error: float = 0.05,
        mass_to_light: float = 8.0,
        model: Model | None = None,
    ) -> None:
        if not RADIUS_RANGE[0] <= radius_range[0] < radius_range[1] <= RADIUS_RANGE[1]:
            raise InputError(f"radius_range must increase, within {RADIUS_RANGE} Mpc/h, got {radius_range}")
        if not (0 <= calibration_error < 1 and 0 <= mass_to_light < np.inf):
            raise InputError(
                f"calibration_error must be a fraction below 1 and mass_to_light must be 0 or more, "
                f"got {calibration_error:g} and {mass_to_light:g}"
            )
        if not bins:
            raise InputError("bins is empty: give at least one luminosity bin")
        self.bins = []
        for number, lens_bin in enumerate(bins, 1):
            try:
                self.bins.append(_prepare_bin(lens_bin, comoving, radius_range))
            except InputError as error:
                raise InputError(f"lensing bin {number}: {error}") from None
        self.calibration_error, self.mass_to_light = float(calibration_error), float(mass_to_light)
        self.model = Model.of() if model is None else model
        self.observed = np.concatenate([x.delta_sigma for x in self.bins])

        point_masses = [mass_to_light * 10 ** (x.log_l_min - 12) / (np.pi * x.r_p**2) for x in self.bins]
        blocks = (x.covariance + np.outer(signal, signal) for x, signal in zip(self.bins, point_masses, strict=True))
        self._point_mass_signal, self._fixed_covariance = np.concatenate(point_masses), scipy.linalg.block_diag(*blocks)
        sizes = np.array([len(x.r_p) for x in self.bins])
        self._padded_radii = np.array([np.resize(x.r_p, sizes.max()) for x in self.bins])
        self._valid_mask = np.arange(sizes.max()) < sizes[:, None]

    def compute_ln_likelihood(self, parameters: Parameters) -> Array:
        return jnp.asarray(jax.scipy.stats.multivariate_normal.logpdf(self.observed, *self.predict(parameters)))

    def predict(self, parameters: Parameters) -> tuple[Array, Array]:
        """Return the mean and the covariance of `observed`, the concatenated bins, with the nuisance terms."""
        # Parameters of another baryon model are kept, so that they raise an error.
        names = self.model.declarations
        relevant = {name: x for name, x in parameters.items() if name in names or name.startswith("baryon_")}
        log_l_min, log_l_max, z = np.array([x[:3] for x in self.bins]).T[..., None]
        signal = predict_delta_sigma(self._padded_radii, log_l_min, log_l_max, z, relevant, self.model)
        mean = signal.total[self._valid_mask]
        covariance = self._fixed_covariance + self.calibration_error**2 * jnp.outer(mean, mean)
        return mean + self._point_mass_signal, covariance

    def list_inputs(self) -> list[Any]:
        return [self.bins, self.calibration_error, self.mass_to_light]


def _prepare_bin(lens_bin: LensingBin, comoving: bool, radius_range: tuple[float, float]) -> LensingBin:
    """Validate the bin, convert it to comoving units, and keep its rows inside `radius_range`."""
    log_l_min, log_l_max, z = map(float, lens_bin[:3])
    r_p, delta_sigma, covariance = map(read_array, lens_bin[3:])
    if not (LOG_L_RANGE[0] <= log_l_min <= LOG_L_RANGE[1] and log_l_max > log_l_min + 0.01):
        raise InputError(f"log L must increase from a value within {LOG_L_RANGE}, got {log_l_min:g} to {log_l_max:g}")
    if not REDSHIFT_RANGE[0] <= z <= REDSHIFT_RANGE[1]:
        raise InputError(f"z must be within {REDSHIFT_RANGE}, got {z:g}")
    if not (r_p.ndim == 1 and r_p.shape == delta_sigma.shape and np.isfinite([r_p, delta_sigma]).all()):
        raise InputError(f"r_p and delta_sigma must be finite, of one length, got {r_p.shape} and {delta_sigma.shape}")
    check_covariance(covariance, [len(r_p)])
    scale = 1 if comoving else 1 + z
    is_used = (scale * r_p >= radius_range[0]) & (scale * r_p <= radius_range[1])
    if not is_used.any():
        raise InputError(f"r_p spans {r_p.min():g} to {r_p.max():g}, outside radius_range = {radius_range} Mpc/h")
    arrays = scale * r_p[is_used], delta_sigma[is_used] / scale**2, covariance[np.ix_(is_used, is_used)] / scale**4
    return LensingBin(log_l_min, log_l_max, z, *arrays)


class _BinSettings(Settings):
    file: str
    z: float
    log_l: tuple[_Edge, _Edge] | None = None
    magnitudes: tuple[_Edge, _Edge] | None = None
    covariance: str | None = None


class _LensingSettings(Settings):
    comoving: bool
    bins: list[_BinSettings]
    radius_range: tuple[float, float] | None = None
    calibration_error: float | None = None
    mass_to_light: float | None = None


def read_lensing(path: str | Path, model: Model | None = None) -> LensingLikelihood:
    """Read lensing measurements that a TOML file lists (docs/probes.md).

    Args:
        path: A file with `comoving`, any other options of `LensingLikelihood`, and a `[[bins]]` table for each bin:
            `file`, `z`, `log_l` or `magnitudes`, and optionally `covariance`. Paths are relative to the file.
        model: The baryon model, spectrum and ingredients, from `Model.of`. Give those of the fit.

    Returns:
        The likelihood.
    """
    settings = read_settings(path, _LensingSettings)
    options = settings.model_dump(exclude={"bins"}, exclude_none=True)
    return LensingLikelihood([_read_bin(path, x) for x in settings.bins], model=model, **options)


def _read_bin(path: str | Path, settings: _BinSettings) -> LensingBin:
    if (settings.log_l is None) == (settings.magnitudes is None):
        raise InputError(f"{path}: the bin {settings.file} needs either log_l or magnitudes")
    edges = np.array(settings.log_l or (SOLAR_MAGNITUDE - np.array(settings.magnitudes)) / 2.5)
    table = read_columns(resolve_path(path, settings.file), f"lensing bin {settings.file}", _COLUMNS, optional="error")
    covariance = resolve_path(path, settings.covariance)
    if covariance is None:
        covariance = np.diag(table.read_finite("error", "h Msun/pc2") ** 2)
    elif covariance.suffix.lower() == ".fits":
        with translate_read_errors(covariance, "give an image with one row and column for each radius"):
            covariance = np.array(fits.getdata(covariance), float).squeeze()
    r_p, delta_sigma = table.read_finite("r_p", "Mpc/h"), table.read_finite("delta_sigma", "h Msun/pc2")
    return LensingBin(edges.min(), edges.max(), settings.z, r_p, delta_sigma, covariance)
