"""The cosmological parameters."""

from collections.abc import Callable

import equinox as eqx
import numpy as np
from jax import Array

from jaxsat.numerics import Real, convert_argument, traceable

Spectrum = Callable[[Array, "Cosmology"], Array]
"""The type of a linear spectrum at z = 0: P in (Mpc/h)³ from k in h/Mpc and the cosmology."""
# Σ m_ν in eV over Ων h².
NEUTRINO_MASS_PER_DENSITY = 93.14


class Cosmology(eqx.Module):
    """A flat cosmology. A pytree, whose array fields broadcast with each other and with a kernel's arguments.

    The defaults are Planck 2018's. If `w0`, `wa` and `m_nu` are all None, kernels use the faster formulae of ΛCDM.

    Args:
        omega_m: Ωm, including massive neutrinos.
        omega_b: Ωb.
        h: H₀ over 100 km/s/Mpc.
        n_s: The primordial spectral index.
        sigma_8: σ8 of all matter today. It is 0.811 if neither `a_s` nor `spectrum` is given.
        a_s: The primordial amplitude at 0.05 / Mpc, as an alternative to `sigma_8`.
        spectrum: A function of (k, cosmo) that replaces the built-in linear power at z = 0, for k in h/Mpc and P in
            (Mpc/h)³. It is rescaled to `sigma_8` if that is given.
        w0: The equation of state of dark energy today, in w = w0 + wa (1 − a). None means −1.
        wa: Its evolution. None means 0.
        m_nu: The sum of three equal neutrino masses, in eV. None means 0.
    """

    omega_m: Real
    omega_b: Real
    h: Real
    n_s: Real
    sigma_8: Real | None
    a_s: Real | None
    spectrum: Spectrum | None
    w0: Real | None
    wa: Real | None
    m_nu: Real | None

    def __init__(
        self,
        omega_m: Real = 0.315,
        omega_b: Real = 0.0493,
        h: Real = 0.6736,
        n_s: Real = 0.965,
        sigma_8: Real | None = None,
        *,
        a_s: Real | None = None,
        spectrum: Spectrum | None = None,
        w0: Real | None = None,
        wa: Real | None = None,
        m_nu: Real | None = None,
    ) -> None:
        if a_s is not None and (sigma_8 is not None or spectrum is not None):
            raise ValueError("a_s sets the amplitude of the built-in spectrum: give it without sigma_8 or spectrum")
        sigma_8 = 0.811 if sigma_8 is None and a_s is None and spectrum is None else sigma_8
        values = {"omega_m": omega_m, "omega_b": omega_b, "h": h, "n_s": n_s, "sigma_8": sigma_8, "a_s": a_s}
        for name, value in (values | {"w0": w0, "wa": wa, "m_nu": m_nu}).items():
            # Integers stay, so that a Cosmology can serve as the `in_axes` of jax.vmap.
            setattr(self, name, value if isinstance(value, int) else convert_argument(name, value))
        self.spectrum = None if spectrum is None else traceable(spectrum)

    @property
    def is_lcdm(self) -> bool:
        """Whether w0, wa and m_nu are all None. This is static under JAX transformations."""
        return self.w0 is None and self.wa is None and self.m_nu is None

    @property
    def omega_cold(self) -> Real:
        """The density of cold dark matter and baryons, which is `omega_m` without the neutrinos."""
        return self.omega_m if self.m_nu is None else self.omega_m - self.m_nu / NEUTRINO_MASS_PER_DENSITY / self.h**2


def require_scalar_fields(cosmo: Cosmology, caller: str) -> None:
    """Raise `ValueError` for a cosmology with array fields, in a function whose result is not elementwise.

    Args:
        cosmo: The cosmology to check.
        caller: The function's name, for the message.
    """
    for name, value in vars(cosmo).items():
        if eqx.is_array(value) and np.ndim(value):
            raise ValueError(f"{caller} needs a scalar {name}, not shape {value.shape}: map over it with jax.vmap")
