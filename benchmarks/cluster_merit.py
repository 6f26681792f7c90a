"""The figures of merit of Ragagnin et al. (2023, §5) by quadrature, including the case with flat priors on A and β.

NUTS does not converge for that case. Here Ωm and σ8 lie on a grid, and ln A and ln β on Gauss-Hermite nodes about
their best fit in each cosmology.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from jaxsat.clusters import (
    CASES,
    MOCK_TRUTH,
    ClusterData,
    ClusterLikelihood,
    build_mock_survey,
    compute_case_weights,
    simulate_mock_counts,
)
from jaxsat.sampling import Posterior

OMEGA_M = 0.12 + 0.48 * (np.arange(24) + 0.5) / 24
SIGMA_8 = 0.4 + 1.1 * (np.arange(32) + 0.5) / 32
NAMES = ("omega_m", "sigma_8", "amplitude", "slope")
STEP_COUNT = 10


def integrate_relation(likelihood, omega_m, sigma_8):
    """Nodes of shape (4, node) in `NAMES`, and their ln weights under flat priors on A, β and ln σ8."""

    def to_parameters(x):
        return MOCK_TRUTH | dict(zip(NAMES, (omega_m, sigma_8, *jnp.exp(x)), strict=True))

    def compute_ln_counts(x):
        mean, covariance = likelihood.predict(to_parameters(x))
        return jnp.log(mean), (jnp.log(mean), covariance / jnp.outer(mean, mean))

    def take_gauss_newton_step(x, _):
        jacobian, (ln_counts, covariance) = jax.jacfwd(compute_ln_counts, has_aux=True)(x)
        weighted = jnp.linalg.solve(covariance, jacobian).T
        inverse_fisher = jnp.linalg.inv(weighted @ jacobian)
        step = inverse_fisher @ weighted @ (jnp.log(likelihood.observed) - ln_counts)
        return x + step / jnp.maximum(1, 2 * jnp.abs(step).max()), inverse_fisher

    start = jnp.log(jnp.array([MOCK_TRUTH["amplitude"], MOCK_TRUTH["slope"]]))
    best, inverse_fishers = jax.lax.scan(take_gauss_newton_step, start, length=STEP_COUNT)
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    offsets, cholesky = np.reshape(np.meshgrid(nodes, nodes), (2, -1)).T, jnp.linalg.cholesky(inverse_fishers[-1])
    x = best + offsets @ cholesky.T
    ln_weight = (
        np.log(np.outer(weights, weights)).ravel() + (offsets**2).sum(1) / 2 + jnp.log(cholesky.diagonal()).sum()
    )
    ln_weight += jax.vmap(lambda x: likelihood(to_parameters(x)))(x) + x.sum(1) - jnp.log(sigma_8)
    return jnp.stack(jnp.broadcast_arrays(omega_m, sigma_8, *jnp.exp(x).T)), ln_weight


def main():
    jax.config.update("jax_enable_x64", True)
    likelihood = ClusterLikelihood(build_mock_survey(), ClusterData(simulate_mock_counts()))
    integrate = jax.jit(integrate_relation)
    points, ln_weight = zip(*(integrate(likelihood, x, y) for x in OMEGA_M for y in SIGMA_8), strict=True)
    points, ln_weight = np.concatenate(points, 1), np.concatenate(ln_weight)
    # Some cosmologies have too few haloes above the mass limit for any relation to fit.
    is_finite = np.isfinite(ln_weight) & np.isfinite(points).all(0)
    print(f"{1 - is_finite.mean():.1%} of the nodes have no fit")
    points, flat = points[:, is_finite], np.exp(ln_weight[is_finite] - ln_weight[is_finite].max())
    draws = dict(zip(NAMES, points, strict=True))
    baseline = flat * stats.norm.pdf(points[2], 72.4, 7.0) * stats.norm.pdf(points[3], 0.935, 0.038)
    is_used = baseline > 1e-12 * baseline.max()
    nodes = Posterior({name: x[is_used] for name, x in draws.items()}, {}, {"priors": draws}, {})
    cases = {case: (points[:2, is_used], baseline[is_used] * compute_case_weights(case, nodes)) for case in CASES}
    cases |= {f"flat priors, A < {limit}": (points[:2], flat * (points[2] < limit)) for limit in (150, 300, 1000)}
    merits = {}
    for name, (values, weights) in cases.items():
        covariance = np.cov(values, aweights=weights, ddof=0)
        merits[name] = np.linalg.det(covariance) ** -0.5
        widths = np.sqrt(covariance.diagonal()).round(4)
        print(f"{name}: {merits[name]:.0f} ({merits[name] / merits[CASES[0]] - 1:+.1%}), widths of Ωm and σ8 {widths}")


if __name__ == "__main__":
    main()
