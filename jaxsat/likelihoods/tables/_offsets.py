"""The velocity offset that a primary's secondaries share when the primary itself moves relative to their halo.

The offset u is in units of the secondaries' dispersion, and has a unit Gaussian distribution on a fixed grid. A
primary is "slow" with probability exp(−(u / 1.3)⁴), and "fast" otherwise.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import log_ndtr, logsumexp, ndtr, softmax

_NODES = np.linspace(-5, 5, 201)
_WEIGHTS = softmax(-(_NODES**2) / 2)
_SLOW_SCALE = 1.3


class OffsetClass(NamedTuple):
    """The primaries with some range of offsets."""

    fraction: float  # of all primaries that have an offset
    weights: np.ndarray  # of the nodes, with a sum of 1

    @classmethod
    def of(cls, probability: np.ndarray) -> Self:
        """From the probability that an offset at each node is in the class."""
        fraction = float(_WEIGHTS @ probability)
        return cls(fraction, _WEIGHTS * probability / fraction)

    def compute_moment_ratio(self, order: int) -> float:
        """⟨uⁿ⟩ in the class, over that of all offsets."""
        return float(self.weights @ _NODES**order / (_WEIGHTS @ _NODES**order))

    def compute_ln_sign_ratio(self, receding: np.ndarray, count: np.ndarray) -> np.ndarray:
        """ln of the probability of these signs of V if they share such an offset, over that if they are independent."""
        # Complex numbers sort many times faster than rows do.
        pairs, inverse = np.unique(receding + 1j * count, return_inverse=True)
        receding, count = pairs.real, pairs.imag
        ln_terms = np.outer(receding, log_ndtr(_NODES)) + np.outer(count - receding, log_ndtr(-_NODES))
        return (logsumexp(ln_terms, 1, self.weights) + count * np.log(2))[inverse]

    def draw_receding_probabilities(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """For `count` primaries of the class, the probability that one of their secondaries has V > 0."""
        return ndtr(rng.choice(_NODES, count, p=self.weights))


NO_OFFSET = OffsetClass(1.0, 1.0 * (np.abs(_NODES) == np.abs(_NODES).min()))
ANY_OFFSET = OffsetClass.of(np.ones_like(_NODES))
SLOW = OffsetClass.of(np.exp(-((_NODES / _SLOW_SCALE) ** 4)))
FAST = OffsetClass.of(-np.expm1(-((_NODES / _SLOW_SCALE) ** 4)))


def compute_slow_probability(falloff: Array) -> Array:
    """At a velocity whose density is exp(−`falloff`) of the peak's. For a Gaussian, `falloff` is u² / 2."""
    return jnp.exp(-jnp.minimum((2 / _SLOW_SCALE**2 * falloff) ** 2, 40))
