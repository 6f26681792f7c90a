"""The declarations of the cosmological parameters and of the built-in baryon models' parameters."""

import math

from jaxsat.cosmology import FITTED_RANGE
from jaxsat.parameters import Declaration

COSMOLOGY_DECLARATIONS = {
    "omega_m": Declaration({"uniform": [0.15, 0.5]}, FITTED_RANGE["omega_m"], r"$\Omega_\mathrm{m}$"),
    "sigma_8": Declaration({"uniform": [0.5, 1.3]}, (0.4, 1.6), r"$\sigma_8$"),
    "omega_b": Declaration(None, FITTED_RANGE["omega_b"], r"$\Omega_\mathrm{b}$"),
    "h": Declaration(None, FITTED_RANGE["h"], "$h$"),
    "n_s": Declaration(None, (0.7, 1.3), "$n_s$"),
    "a_s": Declaration(None, (2e-10, 2e-8), "$A_s$"),
    "w0": Declaration(None, (-1.4, -0.6), "$w_0$"),
    "wa": Declaration(None, (-1.5, 0.5), "$w_a$"),
    "m_nu": Declaration(None, (0.0, 0.4), r"$\Sigma m_\nu$", "eV"),
}
DERIVED_LABELS = {"s_8": "$S_8$", "sigma_8_omega_m2": r"$\sigma_8 \Omega_\mathrm{m}^2$"}
BARYON_DECLARATIONS = {
    **dict.fromkeys(["low_mass", "high_mass"], Declaration(None, (0.5, 1.5))),
    "width": Declaration(None, (0.01, math.inf)),
    **{f"f_eject_{log_m}": Declaration(None, (-1.0, 1.0)) for log_m in (12, 13, 14)},
}
