"""The largest error of `linear_power` against CAMB at the corners of the range of w0, wa and m_nu, for several Ωm.

It covers 0.01 ≤ k ≤ 10 h/Mpc at z = 0, 1 and 5, with the default Ωb and h. It needs the `referees` extra.
"""

import itertools
import runpy
from pathlib import Path

import jax
import numpy as np

from jaxsat.cosmology import EXTENSION_RANGE, Cosmology, linear_power

WAVENUMBERS, REDSHIFTS = np.geomspace(0.01, 10, 300), [0, 1, 5]


@jax.jit
def compute_power(parameters):
    return linear_power(WAVENUMBERS, np.c_[REDSHIFTS], Cosmology(**parameters, a_s=2.1e-9))


def main():
    jax.config.update("jax_enable_x64", True)
    compute_reference = runpy.run_path(Path(__file__).parents[1] / "scripts" / "fit_extensions.py")["compute_reference"]
    for omega_m in (0.15, 0.2, 0.25, 0.315, 0.5):
        errors = []
        for corner in itertools.product(*EXTENSION_RANGE.values()):
            parameters = omega_m, Cosmology().omega_b, Cosmology().h, *corner
            reference = compute_reference(parameters, WAVENUMBERS, REDSHIFTS, [1.0])
            errors.append(np.abs(compute_power(reference["parameters"]) / reference["total"] - 1).max())
        print(f"omega_m = {omega_m}:", ", ".join(f"{error:.2%}" for error in errors))


if __name__ == "__main__":
    main()
