"""The model, tabulated once on fixed grids, so that millions of haloes can read it in NumPy."""

import jax
import numpy as np
from scipy.integrate import cumulative_trapezoid

from jaxsat import cosmology, galaxies, halos
from jaxsat.model import Model
from jaxsat.survey import MAX_REDSHIFT, Survey

MASS_STEP, REDSHIFT_STEP, LUMINOSITY_STEP = 0.01, 0.002, 0.005
LOG_M = np.arange(9.8, 15.8, MASS_STEP)
REDSHIFTS = np.arange(0, MAX_REDSHIFT, REDSHIFT_STEP)
LOG_L = np.arange(7.0, 12.2, LUMINOSITY_STEP)
_EPOCHS = REDSHIFTS[::10]
WAVENUMBERS = np.geomspace(1e-4, 50, 1024)


class Universe:
    """Tables over (REDSHIFTS, LOG_M), or over one of the two. The CLF's tables have the rows of `find_clf_rows`."""

    def __init__(self, model: Model) -> None:
        self.model, cosmo, z = model, model.cosmo, REDSHIFTS[:, None]
        with jax.enable_x64(True), jax.numpy_rank_promotion("allow"):
            self.distance = np.asarray(cosmology.comoving_distance(REDSHIFTS, cosmo))
            self.growth = np.asarray(cosmology.growth_factor(REDSHIFTS, cosmo))
            hubble = 100 * np.asarray(cosmology.expansion_rate(REDSHIFTS, cosmo))
            self.power = np.asarray(cosmology.linear_power(WAVENUMBERS, 0.0, cosmo))
            self.mass_function = np.asarray(model.mass_function(LOG_M, z, cosmo)) * np.ones_like(z + LOG_M)
            self.bias = np.asarray(halos.halo_bias(LOG_M, z, cosmo))
            self.concentration = np.asarray(model.concentration(LOG_M, z, cosmo)) * np.ones_like(z + LOG_M)
            self._unit_mass = np.asarray(halos.halo_mass(1.0, REDSHIFTS, cosmo))
            self.baryon_correction = np.asarray(halos.baryon_correction(LOG_M, model.baryons, cosmo))
            self.velocity_bias = np.asarray(self.model.kinematics.compute_velocity_bias(LOG_M))
            self._log_l_offset = np.asarray(model.k_correction.compute_log_l_offset(REDSHIFTS)) + 0 * REDSHIFTS
            clf, log_m = model.clf.evolve(_EPOCHS[:, None, None]), LOG_M[:, None]
            satellites = np.exp(galaxies.ln_satellite_clf(LOG_L[::-1], log_m, clf))
            centrals = galaxies.central_luminosity(log_m, clf), galaxies.central_scatter(log_m, clf)
        median, scatter, satellites = np.broadcast_arrays(*centrals, satellites)
        self.central_log_l, self.central_scatter = median[..., 0].ravel(), scatter[..., 0].ravel()
        # Over (row, LOG_L).
        satellites = satellites.reshape(-1, len(LOG_L))
        self.brighter_satellites = cumulative_trapezoid(satellites, dx=LUMINOSITY_STEP, initial=0)[:, ::-1]
        # a dD/dt: the peculiar velocity, in km/s, of a comoving Mpc/h of displacement at z = 0.
        self.velocity_growth = -hubble * np.gradient(self.growth, REDSHIFT_STEP)

    def find_clf_rows(self, log_m: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The CLF's tables run over LOG_M, once for each of `_EPOCHS` if the CLF evolves."""
        is_evolving = len(self.central_log_l) > len(LOG_M)
        return find_nearest_index(LOG_M, log_m) + is_evolving * len(LOG_M) * find_nearest_index(_EPOCHS, z)

    def compute_log_l_offset(self, z: np.ndarray) -> np.ndarray:
        """The log L that the fiducial corrections give, minus the log L to which the CLF applies."""
        return np.interp(z, REDSHIFTS, self._log_l_offset)

    def compute_log_l_limit(self, survey: Survey, z: np.ndarray) -> np.ndarray:
        """The survey's flux limit, as the log L to which the CLF applies."""
        return survey.compute_log_l_limit(z) - self.compute_log_l_offset(z)

    def compute_redshift(self, position: np.ndarray) -> np.ndarray:
        """Of comoving positions around the observer."""
        return np.interp(np.linalg.norm(position, axis=-1), self.distance, REDSHIFTS)

    def compute_virial_radius(self, log_m: np.ndarray, z: np.ndarray) -> np.ndarray:
        """In physical Mpc/h."""
        return 10 ** ((log_m - np.interp(z, REDSHIFTS, self._unit_mass)) / 3)


def find_nearest_index(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Indices into an even grid."""
    return np.clip(np.rint((values - grid[0]) / (grid[1] - grid[0])), 0, len(grid) - 1).astype(int)
