"""The nodes on which the model is tabulated, and the fixed weights through which the data reach them."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from jaxsat.cosmology import Cosmology, expansion_rate
from jaxsat.halos import halo_radius
from jaxsat.numerics import chebyshev_nodes, chebyshev_weights, tensor_weights
from jaxsat.survey import FIDUCIAL_OMEGA_M, Sample, Survey

# Near the flux limit the model changes over about this many dex, so the redshift nodes crowd there.
_FLUX_LIMIT_SCALE = 0.3
# Errors well below this many km/s barely change any halo's velocity distribution.
_ERROR_SCALE = 60.0
# How much each degree of a panel's polynomials adds to the one before, in luminosity and in redshift.
_DECAY_RATIOS = (0.2, 0.4)


@dataclass(frozen=True)
class Resolution:
    """How finely the likelihood is tabulated. docs/accuracy.md gives the error of the defaults.

    Args:
        mass_step: The step in log M, for groups of up to `rich` secondaries.
        rich: Larger groups use a finer grid of masses.
        panel_width: The width in log L of the panels into which the primaries are divided.
        luminosity_nodes: Each panel's nodes in luminosity.
        redshift_nodes: Its nodes in redshift.
        radius_nodes: The nodes in a pair's separation.
        pair_redshift_nodes: Those in its redshift.
        error_nodes: Those in its velocity error.
        mixing: The pair tables keep the polynomials with Σ (degree / nodes)^mixing < 1.
        block_terms: The number of functions of (L, z) through which a block of similar primaries reads the tables.
        pair_dtype: The precision of the pair arithmetic.
        reserve: Samples with at most this many secondaries, and this many in one group, share a compiled program.
    """

    mass_step: float = 0.16
    rich: int = 16
    panel_width: float = 0.3
    luminosity_nodes: int = 6
    redshift_nodes: int = 8
    radius_nodes: int = 10
    pair_redshift_nodes: int = 4
    error_nodes: int = 5
    mixing: float = 1.0
    block_terms: int = 12
    pair_dtype: str = "float32"
    reserve: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Axis:
    """Chebyshev interpolation between two limits."""

    low: Any
    high: Any
    count: int

    @classmethod
    def spanning(cls, values: np.ndarray, count: int) -> Self:
        """One node is enough if the values are all the same."""
        return cls(values.min(), values.max(), count if np.ptp(values) > 1e-9 else 1)

    @property
    def nodes(self) -> np.ndarray:
        return chebyshev_nodes(self.count, self.low, self.high)

    def weights(self, x: np.ndarray) -> np.ndarray:
        return chebyshev_weights(x, self.count, self.low, self.high)

    def polynomials(self, x: np.ndarray) -> np.ndarray:
        unit = (2 * x - self.low - self.high) / max(self.high - self.low, 1e-9)
        return np.polynomial.chebyshev.chebvander(unit, self.count - 1)


class PrimaryGrid:
    """Nodes in (L, z), shaped (panel, luminosity, redshift), that follow the flux limit.

    No polynomial crosses a kink, because the errors would add up over primaries. There is one in L, where the flux
    limit meets z_max, and one in z, where the collision radius overtakes `min_separation`.
    """

    def __init__(self, survey: Survey, resolution: Resolution) -> None:
        self.survey = survey
        at_z_min, at_z_max = survey.compute_log_l_limit(np.array(survey.redshift_range))
        low, high = max(survey.log_l_range[0], at_z_min), survey.log_l_range[1]
        pieces = itertools.pairwise(np.unique([low, np.clip(at_z_max, low, high), high]))
        cuts = [np.linspace(a, b, int(np.ceil((b - a) / resolution.panel_width)) + 1) for a, b in pieces]
        self.edges = np.unique(np.concatenate(cuts))
        self._across = Axis(self.edges[:-1], self.edges[1:], resolution.luminosity_nodes)
        self.log_l = self._across.nodes[..., None]

        z = np.linspace(*survey.redshift_range, 4000)
        floored = survey.inner_radius(z) == survey.min_separation
        self._kink = z[floored][-1] if floored[0] and not floored[-1] else None
        self._counts = [resolution.redshift_nodes]
        if self._kink is not None:
            self._counts.append(round(resolution.redshift_nodes * max(floored.mean() ** 0.5, 0.4)))
        depth = np.concatenate([piece.nodes for piece in self._build_pieces(self._across.nodes)], -1)
        top = np.minimum(self.log_l, at_z_max)
        self.log_l_min = top - _FLUX_LIMIT_SCALE * np.expm1(depth)
        self.z = survey.compute_z_max(self.log_l_min)
        # The comoving (Mpc/h)³ in a physical (Mpc/h)² and a km/s.
        self.comoving_volume = (1 + self.z) ** 3 / (
            100 * np.asarray(expansion_rate(self.z, Cosmology(FIDUCIAL_OMEGA_M)))
        )

    def locate(self, log_l: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each primary's panel, and its weights on that panel's nodes."""
        panel = np.digitize(log_l, self.edges[1:-1])
        across = chebyshev_weights(log_l, self._across.count, self.edges[panel], self.edges[panel + 1])
        depth, pieces = self._compute_depth(log_l, z), self._build_pieces(log_l)
        which = np.minimum(depth > pieces[0].high, len(pieces) - 1)[:, None]
        along = np.hstack([piece.weights(depth) * (which == index) for index, piece in enumerate(pieces)])
        return panel, tensor_weights(across, along)

    @property
    def smooth_functions(self) -> np.ndarray:
        """Over (node, function): a panel's polynomials, each about as large as its part in the tables."""

        def build_polynomials(count: int, ratio: float) -> np.ndarray:
            return np.polynomial.chebyshev.chebvander(chebyshev_nodes(count), count - 1) * ratio ** np.arange(count)

        along = block_diag(*(build_polynomials(count, _DECAY_RATIOS[1]) for count in self._counts))
        return np.kron(build_polynomials(self._across.count, _DECAY_RATIOS[0]), along)

    def _compute_depth(self, log_l: np.ndarray, z: Any) -> np.ndarray:
        """A coordinate that is 0 at the largest redshift open to this luminosity, and grows toward z_min."""
        top = np.minimum(log_l, self.survey.compute_log_l_limit(self.survey.redshift_range[1]))
        return np.log1p(np.maximum(top - self.survey.compute_log_l_limit(z), 1e-9) / _FLUX_LIMIT_SCALE)

    def _build_pieces(self, log_l: np.ndarray) -> list[Axis]:
        end = self._compute_depth(log_l, self.survey.redshift_range[0])
        kink = [] if self._kink is None else [np.maximum(self._compute_depth(log_l, self._kink), 0.05 * end)]
        limits = itertools.pairwise([0 * end, *kink, end])
        return [Axis(*span, count) for span, count in zip(limits, self._counts, strict=True)]


class HaloGrid:
    """Nodes in halo size, in a pair's separation and redshift, and in its velocity error.

    The nodes keep their virial radius on the sky, and their masses follow the cosmology. So no pair ever crosses a
    halo's edge as the parameters move, which would put spikes in the gradient.
    """

    def __init__(self, sample: Sample, resolution: Resolution) -> None:
        survey = sample.survey
        # The likelihood of N secondaries narrows in mass as 1/√N. Poor groups use every `stride`th node.
        largest = max(sample.multiplicity.max(), resolution.reserve[1])
        self.stride = int(np.ceil(np.sqrt(largest / (1.25 * resolution.rich))))
        lightest = 10.45 + 0.7 * min(survey.log_l_range[0] - 9.5, 0.5)
        self.coarse_node_count = int(np.ceil((15.4 - lightest) / resolution.mass_step)) + 1
        self.log_m = lightest + resolution.mass_step / self.stride * np.arange(
            (self.coarse_node_count + 2) * self.stride
        )
        self.z_pivot = float(np.mean(survey.redshift_range))
        self.radius = self._compute_fiducial_radius(self.log_m, self.z_pivot)

        self.redshift = Axis(*survey.redshift_range, resolution.pair_redshift_nodes)
        self._sizes = Axis(*survey.redshift_range, 8)
        self._size_at_nodes = self._compute_fiducial_radius(self.log_m[0], self._sizes.nodes) / self.radius[0]
        widest = survey.secondary_cone(np.linspace(*survey.log_l_range))[0].max()
        low, high = np.log(np.array([survey.min_separation, widest]) / self.size(np.array(survey.redshift_range)))
        self.ln_radius = Axis(low, high, resolution.radius_nodes)
        self._error = Axis.spanning(np.log(sample.secondaries.velocity_error + _ERROR_SCALE), resolution.error_nodes)
        self.errors = np.exp(self._error.nodes) - _ERROR_SCALE
        self.rms_error = np.sqrt(np.mean(sample.secondaries.velocity_error**2))

        # Products of high degree in two variables at once are negligible. Those constant in radius come first.
        axes = self.ln_radius, self.redshift, self._error
        counts = np.array([axis.count for axis in axes])
        degrees = np.indices(counts.tolist()).reshape(3, -1)
        is_retained = np.sum((degrees.T / counts) ** resolution.mixing, 1) < 1 - 1e-9
        self._degrees, self.terms_without_radius = degrees[:, is_retained], int(np.sum(degrees[0, is_retained] == 0))
        at_nodes = functools.reduce(np.kron, [axis.polynomials(axis.nodes) for axis in axes])
        self.to_polynomials = np.linalg.inv(at_nodes)[is_retained]

    def size(self, z: np.ndarray) -> np.ndarray:
        """A node's virial radius over that at the pivot redshift."""
        return self._sizes.weights(z) @ self._size_at_nodes

    def weights(self, r_p: np.ndarray, z: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Each pair's weights on the polynomials in (separation, redshift, error)."""
        coordinates = np.log(r_p / self.size(z)), z, np.log(error + _ERROR_SCALE)
        terms = zip((self.ln_radius, self.redshift, self._error), coordinates, self._degrees, strict=True)
        return np.prod([axis.polynomials(x)[..., degrees] for axis, x, degrees in terms], axis=0)

    def on_polynomials(self, matrices: np.ndarray) -> np.ndarray:
        """Linear maps between values at the nodes in separation, as maps between the polynomials' coefficients."""
        at_nodes, radial = self.ln_radius.polynomials(self.ln_radius.nodes), self._degrees[0]
        has_same_other_degrees = np.all(self._degrees[1:, :, None] == self._degrees[1:, None], 0)
        return (
            np.triu(np.linalg.inv(at_nodes) @ matrices @ at_nodes)[..., radial[:, None], radial]
            * has_same_other_degrees
        )

    @staticmethod
    def _compute_fiducial_radius(log_m: Any, z: Any) -> np.ndarray:
        return np.asarray(halo_radius(log_m, z, Cosmology(FIDUCIAL_OMEGA_M)))
