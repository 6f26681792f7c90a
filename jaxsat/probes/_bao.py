"""Baryon acoustic oscillations: distances in units of the sound horizon."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxsat.constants import HUBBLE_DISTANCE
from jaxsat.cosmology import Cosmology, comoving_distance, compute_sound_horizon, expansion_rate, sigma_r
from jaxsat.errors import InputError
from jaxsat.io import check_covariance, read_array
from jaxsat.numerics import matmul
from jaxsat.probes._probe import Parameters, Probe, build_cosmology
from jaxsat.probes._tables import read_columns
from jaxsat.settings import validate_names

type SoundHorizonMode = Literal["marginalised", "computed"]

# Cobaya's names. Each has the power of r_d that it contains, and its value at r_d = 1 Mpc/h from z, D_M and D_H.
_QUANTITIES: dict[str, tuple[int, Callable[[np.ndarray, Array, Array], Array]]] = {
    "DM_over_rs": (-1, lambda z, d_m, d_h: d_m),
    "DA_over_rs": (-1, lambda z, d_m, d_h: d_m / (1 + z)),
    "DH_over_rs": (-1, lambda z, d_m, d_h: d_h),
    "DV_over_rs": (-1, lambda z, d_m, d_h: jnp.cbrt(z * d_m**2 * d_h)),
    "rs_over_DV": (1, lambda z, d_m, d_h: 1 / jnp.cbrt(z * d_m**2 * d_h)),
    "Hz_rs": (1, lambda z, d_m, d_h: 100 * HUBBLE_DISTANCE / d_h),
    "F_AP": (0, lambda z, d_m, d_h: d_m / d_h),
}
_GROWTH_RATE = "f_sigma8"
# The marginalisation's log-uniform prior on r_d, in Mpc/h.
_SOUND_HORIZON_RANGE = (10.0, 1000.0)
_COLUMNS = {
    "z": ("z", "redshift", "z_eff"),
    "value": ("value", "mean", "value at z"),
    "error": ("error", "sigma", "err"),
    "quantity": ("quantity", "observable"),
}


class BaoLikelihood(Probe):
    """A Gaussian likelihood of distances over the sound horizon r_d.

    By default r_d in Mpc/h is integrated out, under a log-uniform prior from 10 to 1000. The data then measure the
    shape of the expansion history, and ln L does not depend on the `h` and `omega_b` that a fit holds fixed.

    Args:
        z: The redshift of each measurement, with shape (n,).
        values: The measurements, with shape (n,).
        quantities: Cobaya's name for each: "DM_over_rs", "DA_over_rs", "DH_over_rs", "DV_over_rs", "rs_over_DV",
            "Hz_rs" (in km/s), "F_AP" or "f_sigma8".
        covariance: Their covariance, with shape (n, n).
        sound_horizon: "marginalised", or "computed" to take r_d from `compute_sound_horizon`.
        rs_fid: The fiducial r_d in Mpc, for data that give r_d as a multiple of it.
    """

    kind = "bao"

    def __init__(
        self,
        z: Any,
        values: Any,
        quantities: Sequence[str],
        covariance: Any,
        *,
        sound_horizon: SoundHorizonMode = "marginalised",
        rs_fid: float = 1.0,
    ) -> None:
        self.z, self.values, self.covariance = read_array(z), read_array(values), read_array(covariance)
        self.quantities = [str(name).strip().removeprefix("bao_") for name in quantities]
        self.sound_horizon, self.rs_fid = sound_horizon, float(rs_fid)
        validate_names([sound_horizon], ("marginalised", "computed"), "sound_horizon")
        validate_names(self.quantities, [*_QUANTITIES, _GROWTH_RATE], "BAO quantity")
        if not (self.quantities and self.z.shape == self.values.shape == (len(self.quantities),)):
            raise InputError(
                f"z, values and quantities have shapes {self.z.shape}, {self.values.shape} and "
                f"({len(self.quantities)},): give one of each for every measurement"
            )
        for name, array, high in (("z", self.z, 10), ("values", self.values, math.inf), ("rs_fid", rs_fid, math.inf)):
            if len(invalid := np.extract(~(np.greater(array, 0) & np.less(array, high)), array)):
                raise InputError(f"the BAO {name} must be above 0 and below {high:g}, got {invalid[0]:g}")
        check_covariance(self.covariance, [len(self.z)])
        self._powers = np.array([_QUANTITIES[name][0] if name in _QUANTITIES else 0 for name in self.quantities])
        self._whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        self._is_marginalised = sound_horizon == "marginalised" and self._powers.any()
        if sound_horizon == "computed" and self._powers.any():
            ratio = float(self.fit_sound_horizon({}) / compute_sound_horizon(Cosmology()))
            if not 0.5 < ratio < 2:
                raise InputError(
                    f"the BAO values imply {ratio:.3g} times the usual r_d: if they are scaled by a fiducial r_d, "
                    "give it as rs_fid or marginalise the sound horizon"
                )

    def compute_ln_likelihood(self, parameters: Parameters) -> Array:
        mean = self.predict(parameters)
        residual = matmul(self._whitening, self.values - mean)
        ln_likelihood = jnp.sum(jax.scipy.stats.norm.logpdf(residual)) + np.log(np.diag(self._whitening)).sum()
        if not self._is_marginalised:
            return ln_likelihood
        # Laplace's approximation in ln r_d, whose relative error is of the order of that parameter's variance.
        slope, curvature = (matmul(self._whitening, self._powers**order * mean) for order in (1, 2))
        information = jnp.sum(slope**2 - residual * curvature)
        prior_width = math.log(_SOUND_HORIZON_RANGE[1] / _SOUND_HORIZON_RANGE[0])
        return ln_likelihood + jnp.log(2 * np.pi / information) / 2 - math.log(prior_width)

    def predict(self, parameters: Parameters) -> Array:
        """Return the model of `values`, with shape (n,). A marginalised r_d is set to `fit_sound_horizon`."""
        cosmo = build_cosmology(parameters)
        unscaled = self._compute_unscaled(cosmo)
        radius = self._fit_radius(unscaled) if self._is_marginalised else compute_sound_horizon(cosmo)
        return unscaled * radius**self._powers

    def fit_sound_horizon(self, parameters: Parameters) -> Array:
        """Return the r_d that minimises χ² at these parameters, in Mpc/h, which is h r_d in Mpc."""
        return self._fit_radius(self._compute_unscaled(build_cosmology(parameters)))

    def list_inputs(self) -> list[Any]:
        return [self.z, self.values, self.quantities, self.covariance, self.sound_horizon, self.rs_fid]

    def _compute_unscaled(self, cosmo: Cosmology) -> Array:
        """The model at r_d = 1 Mpc/h."""
        distances = self.z, comoving_distance(self.z, cosmo), HUBBLE_DISTANCE / expansion_rate(self.z, cosmo)
        names = sorted(set(self.quantities))
        columns = [
            _compute_growth_rate(self.z, cosmo) if x == _GROWTH_RATE else _QUANTITIES[x][1](*distances) for x in names
        ]
        selected = jnp.select([np.equal(self.quantities, name) for name in names], columns)
        return selected / self.rs_fid**self._powers

    def _fit_radius(self, unscaled: Array) -> Array:
        """A weighted mean in ln r_d, refined by Gauss-Newton steps."""
        weights = self._powers * self.values**2 / np.diag(self.covariance)
        ln_radius = jnp.sum(weights * jnp.log(self.values / unscaled)) / np.sum(weights * self._powers)
        for _ in range(3):
            mean = unscaled * jnp.exp(self._powers * ln_radius)
            slope, residual = (matmul(self._whitening, x) for x in (self._powers * mean, self.values - mean))
            ln_radius += jnp.sum(slope * residual) / jnp.sum(slope**2)
        return jnp.exp(ln_radius)


def _compute_growth_rate(z: np.ndarray, cosmo: Cosmology) -> Array:
    """f σ8 = dσ8 / d ln a."""
    return jax.jvp(lambda z: sigma_r(8.0, z, cosmo), (jnp.array(z),), (-1 - jnp.array(z),))[1]


def read_bao(
    path: str | Path, covariance: Any = None, *, sound_horizon: SoundHorizonMode = "marginalised", rs_fid: float = 1.0
) -> BaoLikelihood:
    """Read BAO measurements in Cobaya's format.

    Args:
        path: A table of z, value and quantity, or of z, value, error and quantity.
        covariance: A matrix, or the path of one. Without it or an error column, the file is that whose name has "cov"
            in place of "mean".
        sound_horizon: "marginalised" or "computed", as in `BaoLikelihood`.
        rs_fid: The fiducial r_d in Mpc, for data that give r_d as a multiple of it.

    Returns:
        The likelihood.
    """
    path = Path(path)
    table = read_columns(path, "BAO measurements", _COLUMNS, optional="error")
    if covariance is None and "error" in table:
        covariance = np.diag(table.read_finite("error") ** 2)
    elif covariance is None:
        covariance = path.with_name("cov".join(path.name.rsplit("mean", 1)))
        if covariance == path or not covariance.is_file():
            raise InputError(f"{path} has no errors and no matching *cov* file: give --bao-covariance (covariance=)")
    z, values, quantities = table.read_finite("z"), table.read_finite("value"), list(table.get_column("quantity"))
    return BaoLikelihood(z, values, quantities, covariance, sound_horizon=sound_horizon, rs_fid=rs_fid)
