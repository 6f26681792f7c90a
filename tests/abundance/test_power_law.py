import numpy as np
from numpy.testing import assert_allclose

from jaxsat.abundance import (
    PowerLaw,
    fit_power_law,
)
from jaxsat.cosmology import Cosmology
from jaxsat.emulator import Snapshots
from jaxsat.sampling import Sampler


def test_the_power_law_posterior_is_that_of_least_squares():
    snapshots = Snapshots.magneticum("200c")
    posterior = fit_power_law(snapshots, sampler=Sampler(ess=400))
    design = np.c_[np.ones(len(snapshots)), snapshots.ln_inputs]
    best, (misfit,), *_ = np.linalg.lstsq(design, np.log(snapshots.outputs[:, 0]))
    # With a flat prior on the spread the exponents follow Student's t, with 7 fewer degrees of freedom than rows.
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * misfit / (len(snapshots) - 9))
    law = PowerLaw.from_posterior(posterior, "amplitude")
    assert posterior.converged
    assert np.all(
        np.abs([law.ln_norm, law.omega_m, law.omega_b, law.sigma_8, law.h, law.scale_factor] - best) < errors / 5
    )
    assert_allclose(posterior.draws["amplitude_sigma_8"].std(), errors[3], rtol=0.15)


def test_the_printed_power_law():
    actual = PowerLaw.printed("amplitude")(Cosmology(0.272 * 1.1, 0.0456, 0.704, sigma_8=0.809), 0.0)
    assert_allclose(actual, np.exp(0.551) * 1.1**-1.304 * 0.87**0.878)
