"""Components that a user could write, each from the documented interfaces alone."""

import equinox as eqx
import jax.numpy as jnp

from jaxsat.dynamics import Anisotropy
from jaxsat.galaxies import CLF, TracerProfile
from jaxsat.halos import mass_function
from jaxsat.model import InterloperModel, KCorrection, declare_parameter


class MamonLokas(Anisotropy):
    outer_beta: float = declare_parameter(0.0, (-5.0, 1.0), uniform=[-2.0, 1.0])

    def __call__(self, r):
        return self.outer_beta * r / (r + 0.5)


class HernquistTracers(TracerProfile):
    hernquist_radius: float = declare_parameter(2.0, (0.1, 50.0), lognormal=[2.0, 0.7])

    def compute_ln_density(self, y):
        return -jnp.log(y) - 3 * jnp.log1p(y / self.hernquist_radius)


class BentCLF(CLF):
    bend: float = declare_parameter(0.0, normal=[0.0, 0.05])

    def median_log_l(self, log_m):
        return super().median_log_l(log_m) - self.bend * (log_m - 12.5) ** 2


class StepCorrection(KCorrection):
    k_step: float = declare_parameter(0.0, normal=[0.0, 0.1])

    def compute_brightening(self, z):
        return self.k_step * jnp.tanh((z - 0.1) / 0.05)


class ScaledMassFunction(eqx.Module):
    abundance_ratio: float = declare_parameter(1.0, lognormal=[1.0, 0.3])

    def __call__(self, log_m, z, cosmo):
        return self.abundance_ratio * mass_function(log_m, z, cosmo)


class UniformInterlopers(InterloperModel):
    background: float = declare_parameter(1.0, lognormal=[1.0, 0.5])

    def compute_background(self, log_l, z):
        return self.background

    def compute_infall(self, log_m):
        return 0.0, 200.0
