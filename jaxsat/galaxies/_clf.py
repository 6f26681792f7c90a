"""The conditional luminosity function (BASILISK IV, eqs. 7-13). L is in L☉/h², and M is virial, in M☉/h."""

import math
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import erfc

from jaxsat.constants import LN10
from jaxsat.numerics import Real, check_range, integrate, kernel, truncated_gamma
from jaxsat.parameters import declare_parameter

_SCATTER_FLOOR, _PIVOT_Z = 0.03, 0.1
BRIGHTEST_SATELLITE = 12.2  # log L, for sums over a CLF of any form


class CLF(eqx.Module):
    """The conditional luminosity function. docs/model.md gives its equations.

    The defaults of the first 13 fields are BASILISK IV's fit to SDSS (its Table 1), and the others extend its form.
    For a CLF of your own, subclass it and override any method. Each number that you add is a new parameter.

    Args:
        log_m1: log M₁, the mass at which the central relation turns.
        log_l0: log L₀, its luminosity scale.
        gamma_1: Its slope at low mass.
        gamma_2: Its slope at high mass.
        sigma_13: The scatter of centrals' log L at 10¹³ M☉/h.
        sigma_p: Its slope in log M.
        alpha_13: The satellites' faint-end slope at 10¹³ M☉/h.
        alpha_p: Its slope in log M.
        delta_13: log(L* / L_c) at 10¹³ M☉/h.
        delta_p: Its slope in log M.
        b_0: log φ* at 10¹² M☉/h.
        b_1: Its slope in log M.
        b_2: Its curvature in log M.
        sigma_q: The curvature of the centrals' scatter in log M.
        cutoff_power: The sharpness of the satellites' cutoff, 1 in a Schechter function.
        log_m1_evolution: d `log_m1` / dz, or None for no evolution.
        sigma_13_evolution: d `sigma_13` / dz, or None.
        b_0_evolution: d `b_0` / dz, or None.
    """

    log_m1: Real = declare_parameter(10.88, label=r"$\log M_1$", unit="log M☉/h", normal=[11.2, 0.7])
    log_l0: Real = declare_parameter(9.67, label=r"$\log L_0$", unit="log L☉/h²", normal=[10.0, 0.7])
    gamma_1: Real = declare_parameter(4.09, label=r"$\gamma_1$", lognormal=[3.0, 0.5])
    gamma_2: Real = declare_parameter(0.29, label=r"$\gamma_2$", normal=[0.4, 0.3])
    sigma_13: Real = declare_parameter(0.21, label=r"$\sigma_{13}$", unit="dex", uniform=[0.05, 0.5])
    sigma_p: Real = declare_parameter(-0.03, label=r"$\sigma_\mathrm{P}$", normal=[0.0, 0.1])
    alpha_13: Real = declare_parameter(-1.6, label=r"$\alpha_{13}$", normal=[-1.2, 0.5])
    alpha_p: Real = declare_parameter(0.06, label=r"$\alpha_\mathrm{P}$", normal=[0.0, 0.3])
    delta_13: Real = declare_parameter(0.15, label=r"$\Delta_{13}$", unit="dex", normal=[-0.1, 0.4])
    delta_p: Real = declare_parameter(-0.27, label=r"$\Delta_\mathrm{P}$", normal=[0.0, 0.4])
    b_0: Real = declare_parameter(-1.57, label="$b_0$", normal=[-1.0, 1.0])
    b_1: Real = declare_parameter(1.22, label="$b_1$", normal=[1.0, 0.7])
    b_2: Real = declare_parameter(-0.07, label="$b_2$", normal=[0.0, 0.2])
    sigma_q: Real = declare_parameter(0.0, label=r"$\sigma_\mathrm{Q}$", normal=[0.0, 0.03])
    cutoff_power: Real = declare_parameter(2.0, (0.3, 6.0), label="$p$", lognormal=[1.5, 0.35])
    log_m1_evolution: Real | None = declare_parameter(None, label=r"$\mathrm{d}\log M_1/\mathrm{d}z$")
    sigma_13_evolution: Real | None = declare_parameter(None, label=r"$\mathrm{d}\sigma_{13}/\mathrm{d}z$")
    b_0_evolution: Real | None = declare_parameter(None, label=r"$\mathrm{d}b_0/\mathrm{d}z$")

    def evolve(self, z: Real) -> Self:
        """The CLF at redshift `z`: each field `x` that has an `x_evolution` gains that rate times (z − 0.1)."""
        rates = {name: rate for name in vars(self) if (rate := getattr(self, f"{name}_evolution", None)) is not None}
        values = [getattr(self, name) + rate * (z - _PIVOT_Z) for name, rate in rates.items()]
        return eqx.tree_at(lambda clf: [getattr(clf, name) for name in rates], self, values)

    def median_log_l(self, log_m: Real) -> Array:
        """Of centrals: L_c = L₀ (M/M₁)^γ₁ / (1 + M/M₁)^(γ₁−γ₂)."""
        x = log_m - self.log_m1
        return jax.nn.softplus(LN10 * x) * (self.gamma_2 - self.gamma_1) / LN10 + self.log_l0 + self.gamma_1 * x

    def scatter(self, log_m: Real) -> Array:
        """σ_c = σ₁₃ + σ_P m + σ_Q min(m², 4), with m = log M − 13. It bends smoothly onto a floor of 0.03."""
        line = self.sigma_13 + self.sigma_p * (log_m - 13) + self.sigma_q * jnp.minimum((log_m - 13) ** 2, 4)
        return _SCATTER_FLOOR + jax.nn.softplus(200 * (line - _SCATTER_FLOOR)) / 200

    def schechter(self, log_m: Real) -> tuple[Real, Real, Real]:
        """ln φ*, α and log L* of the satellites."""
        m12, m13 = log_m - 12, log_m - 13
        ln_amplitude = LN10 * (self.b_0 + self.b_1 * m12 + self.b_2 * m12**2)
        log_cutoff = central_luminosity(log_m, self) + self.delta_13 + self.delta_p * m13
        return ln_amplitude, self.alpha_13 + self.alpha_p * m13, log_cutoff

    def ln_satellites(self, log_l: Real, log_m: Real) -> Array:
        """ln of dN_s / d log L = ln(10) φ* (L/L*)^(α+1) exp(−(L/L*)^p), where p is `cutoff_power`."""
        ln_amplitude, alpha, log_cutoff = self.schechter(log_m)
        ln_x = LN10 * (log_l - log_cutoff)
        # Capped where the result is zero to any precision, so that float32 cannot overflow.
        return -jnp.exp(jnp.minimum(self.cutoff_power * ln_x, 60)) + (alpha + 1) * ln_x + ln_amplitude + math.log(LN10)


@kernel
def central_luminosity(log_m: Real, clf: CLF) -> Array:
    """The median log L of centrals.

    Args:
        log_m: log₁₀ of the virial mass in M☉/h.
        clf: The CLF.
    """
    return clf.median_log_l(check_range(log_m, 6, 17, "log_m"))


@kernel
def central_scatter(log_m: Real, clf: CLF) -> Array:
    """The scatter of centrals' log L.

    Args:
        log_m: log₁₀ of the virial mass in M☉/h.
        clf: The CLF.
    """
    return clf.scatter(log_m)


@kernel
def ln_central_clf(log_l: Real, log_m: Real, clf: CLF) -> Array:
    """ln of dN_c / d log L, a Gaussian in log L.

    Args:
        log_l: log₁₀ of the luminosity in L☉/h².
        log_m: log₁₀ of the virial mass in M☉/h.
        clf: The CLF.
    """
    return jax.scipy.stats.norm.logpdf(log_l, central_luminosity(log_m, clf), central_scatter(log_m, clf))


@kernel
def ln_satellite_clf(log_l: Real, log_m: Real, clf: CLF) -> Array:
    """ln of dN_s / d log L.

    Args:
        log_l: log₁₀ of the luminosity in L☉/h².
        log_m: log₁₀ of the virial mass in M☉/h.
        clf: The CLF.
    """
    return clf.ln_satellites(log_l, log_m)


@kernel
def mean_centrals(log_l_min: Real, log_m: Real, clf: CLF, log_l_max: Real = math.inf) -> Array:
    """The chance that a halo's central lies between the two luminosities.

    Args:
        log_l_min: The lower limit in log L, with L in L☉/h².
        log_m: log₁₀ of the virial mass in M☉/h.
        clf: The CLF.
        log_l_max: The upper limit.
    """
    median, scatter = central_luminosity(log_m, clf), central_scatter(log_m, clf)
    low, high = ((jnp.clip(log_l, 0, 20) - median) / scatter for log_l in (log_l_min, log_l_max))
    # Subtract in the nearer tail, where no digits are lost.
    side = jnp.where(low + high > 0, 1, -1)
    return jnp.maximum(side * (erfc(side * low * 0.5**0.5) - erfc(side * high * 0.5**0.5)) / 2, 0)


@kernel
def mean_satellites(log_l_min: Real, log_m: Real, clf: CLF, log_l_max: Real = math.inf) -> Array:
    """The mean number of satellites inside r_vir between two luminosities: (φ*/p) ∫ t^((α+1)/p − 1) e^(−t) dt.

    Args:
        log_l_min: The lower limit in log L, with L in L☉/h².
        log_m: log₁₀ of the virial mass in M☉/h.
        clf: The CLF.
        log_l_max: The upper limit.
    """
    limits = check_range(log_l_min, 5, 14, "log_l_min"), jnp.minimum(log_l_max, 20)
    if type(clf).ln_satellites is not CLF.ln_satellites:
        masses, top = jnp.expand_dims(log_m, -1), jnp.clip(limits[1], limits[0], BRIGHTEST_SATELLITE)
        return integrate(lambda log_l: jnp.exp(clf.ln_satellites(log_l, masses)), limits[0], top, 48)
    ln_amplitude, alpha, log_cutoff = clf.schechter(log_m)
    power = clf.cutoff_power
    ln_low, ln_high = (jnp.minimum(power * LN10 * (log_l - log_cutoff), 8) for log_l in limits)
    return jnp.exp(ln_amplitude) / power * truncated_gamma((alpha + 1) / power, ln_low, ln_high)
