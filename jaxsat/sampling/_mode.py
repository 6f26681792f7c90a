"""Finding the posterior's modes, and their curvature."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from jaxsat.errors import ConvergenceError
from jaxsat.sampling._gaussian import ValueAndGradient, Whitening

# The likelihood's power in each stage, and the gradient norm, in standard deviations, at which the stage ends.
_STAGES = ((0.002, 0.5), (0.04, 0.5), (1.0, 0.2))
_MAX_ROUNDS, _MAX_EVALUATIONS = 20, 50
_MAX_EVALUATIONS_TO_KEEP_HESSIAN = 25  # in one descent
_DIFFERENCE_STEP, _MAX_FINAL_STEP = 0.1, 15.0  # in standard deviations
_MAX_WIDTH, _TRUST_RADIUS = 2.0, 1.5  # in prior widths

# Where descents are short, the search continues past `start_count`, up to these totals for each kind of start.
_SEARCH_EVALUATIONS, _SEARCH_STARTS = 70, 16
_LOCAL_DISPERSION, _BASIN_RADIUS = 10.0, 3.0  # in standard deviations
_MAX_POTENTIAL_EXCESS = 20.0  # plus half the dimension: a broader mode may have a lower peak and the same mass
_MIN_MASS_RATIO = 0.003


class Mode(NamedTuple):
    """The mode with the most posterior mass, and any others whose mass is not negligible.

    Args:
        centre: Its vector, with shape (dimension,).
        scale: A square root of the inverse Hessian, with shape (dimension, dimension).
        other_centres: The other modes, with shape (mode, dimension).
        other_mass_ratios: Their masses over the main one's in the Laplace approximation, with shape (mode,).
    """

    centre: np.ndarray
    scale: np.ndarray
    other_centres: np.ndarray
    other_mass_ratios: np.ndarray


class _Minimum(NamedTuple):
    whitening: Whitening
    potential: float

    @property
    def ln_mass(self) -> float:
        return np.linalg.slogdet(self.whitening.scale)[1] - self.potential

    def contains(self, point: np.ndarray) -> bool:
        return bool(np.linalg.norm(self.whitening.invert(point)) < _BASIN_RADIUS)


class ModeFinder(NamedTuple):
    """SciPy's L-BFGS-B, preconditioned with finite-difference Hessians, which need no further compilation."""

    potential: Callable[..., tuple[Any, Any]]  # a `ValueAndGradient` with the keyword argument `power`
    prior_centre: np.ndarray
    prior_widths: np.ndarray
    map_tasks: Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

    def find_from_prior(self, start_count: int) -> Mode:
        """Descend from the prior's centre as the likelihood's power rises to 1, then from dispersed starts.

        At a low power, the prior holds the weakly constrained parameters until the others have converged.
        """
        if not all(np.isfinite(x).all() for x in self.potential(self.prior_centre)):
            raise ConvergenceError("ln L or its gradient is not finite at the median of the priors: check the priors")
        whitening, path = Whitening(self.prior_centre, np.diag(0.01 * self.prior_widths)), []
        for power, tolerance in _STAGES:
            path.append(self._minimise(functools.partial(self.potential, power=power), whitening, tolerance))
            whitening = path[-1].whitening
        return _rank_minima(self._search(path, start_count))

    def find_near(self, similar: Mode) -> Mode:
        """Descend from the mode of a similar posterior."""
        whitening, tolerance = Whitening(*similar[:2]), _STAGES[-1][1]
        radii = _TRUST_RADIUS / self._get_lengths(whitening)
        # The similar posterior's Hessian serves for the first descent.
        start = _descend(self.potential, whitening, radii, tolerance, lambda _: False)[0]
        return _rank_minima([self._minimise(self.potential, whitening._replace(centre=start), tolerance)])

    def _search(self, path: list[_Minimum], start_count: int) -> list[_Minimum]:
        """All minima, given the first descent's minimum at each stage. The starts are antithetic pairs of two kinds:

        - around the first mode, far out along the weakly constrained directions, with the full likelihood;
        - over the whole prior, passing through the stages, each until it enters the first descent's basin.
        """
        dimension, rng, first = len(self.prior_centre), np.random.default_rng(0), path[-1].whitening
        minima, tolerance = [path[-1]], _STAGES[-1][1]
        local_widths = np.hypot(1 / _LOCAL_DISPERSION, self._get_lengths(first) / _MAX_WIDTH) ** -1

        def is_known(point: np.ndarray) -> bool:
            return any(minimum.contains(point) for minimum in minima)

        def descend(first_stage: int, point: np.ndarray) -> tuple[np.ndarray, float, int]:
            total = 0
            stages = list(zip(_STAGES, path, strict=True))
            # The last stage runs twice, because finishing a descent costs less than examining a false candidate.
            for (power, tolerance), minimum in [*stages[first_stage:], stages[-1]]:
                whitening, is_done = minimum.whitening._replace(centre=point), minimum.contains
                radii = 2 * _TRUST_RADIUS / self._get_lengths(whitening)
                potential = functools.partial(self.potential, power=power)
                point, value, count = _descend(
                    potential, whitening, radii, tolerance, is_known if power == 1 else is_done
                )
                total += count
            return point, value, total

        def add_if_new(point: np.ndarray, value: float) -> None:
            threshold = min(minimum.potential for minimum in minima) + _MAX_POTENTIAL_EXCESS + dimension / 2
            if value < threshold and not is_known(point):
                minimum = self._minimise(self.potential, first._replace(centre=point), tolerance, is_known)
                if not is_known(minimum.whitening.centre) and self._is_stationary(minimum.whitening):
                    minima.append(minimum)

        local = Whitening(first.centre, first.scale * local_widths)
        for first_stage, dispersion in ((-1, local), (0, Whitening(self.prior_centre, np.diag(self.prior_widths)))):
            started, evaluations = 0, 0
            while started < start_count / 2 or (0 < started < _SEARCH_STARTS and evaluations < _SEARCH_EVALUATIONS):
                starts = dispersion(np.outer([1, -1], rng.normal(size=dimension)))
                for point, value, count in self.map_tasks(functools.partial(descend, first_stage), starts):
                    started, evaluations = started + 1, evaluations + count
                    add_if_new(point, value)
        return minima

    def _minimise(
        self,
        potential: ValueAndGradient,
        whitening: Whitening,
        tolerance: float,
        is_done: Callable[[np.ndarray], bool] = lambda _: False,
    ) -> _Minimum:
        """Rounds of L-BFGS-B in a trust region, preconditioned with a Hessian. A slow or long descent renews it."""
        anchor, count = None, 0
        for _ in range(_MAX_ROUNDS):
            if anchor is None or count > _MAX_EVALUATIONS_TO_KEEP_HESSIAN:
                anchor = whitening = self._whiten(potential, whitening)
            radii = _TRUST_RADIUS / self._get_lengths(whitening)
            point, value, count = _descend(potential, whitening, radii, tolerance, is_done)
            is_converged = count < _MAX_EVALUATIONS and (np.abs(whitening.invert(point)) < 0.99 * radii).all()
            whitening = whitening._replace(centre=point)
            if is_done(point) or (is_converged and np.linalg.norm(anchor.invert(point)) < _MAX_FINAL_STEP):
                break
            if is_converged:
                anchor = None
        return _Minimum(whitening, value)

    def _is_stationary(self, whitening: Whitening) -> bool:
        """False where a descent stalled at a discontinuity, or where the likelihood is numerically invalid."""
        return bool(np.linalg.norm(self.potential(whitening.centre)[1] @ whitening.scale) < 1)

    def _get_lengths(self, whitening: Whitening) -> np.ndarray:
        """Of the whitening's axes, in prior widths."""
        return np.linalg.norm(whitening.scale / self.prior_widths[:, None], axis=0)

    def _whiten(self, potential: ValueAndGradient, whitening: Whitening) -> Whitening:
        """From forward differences of the gradient. Negative eigenvalues are replaced by their absolute values."""
        dimension, widths = len(whitening.centre), self.prior_widths[:, None]
        gradients = potential(whitening(_DIFFERENCE_STEP * np.eye(dimension + 1, dimension)))[1]
        # In the previous whitened coordinates, where the errors of the differences have equal magnitudes.
        hessian = (gradients[:-1] - gradients[-1]) @ whitening.scale / _DIFFERENCE_STEP
        if not np.isfinite(hessian).all():
            return whitening
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        axes, lengths, _ = np.linalg.svd(whitening.scale / widths @ axes / np.sqrt(np.abs(curvature) + 1e-9))
        return Whitening(whitening.centre, widths * axes * np.clip(lengths, 1e-13, _MAX_WIDTH))


def _descend(
    potential: ValueAndGradient,
    whitening: Whitening,
    radii: Any,
    tolerance: float,
    is_done: Callable[[np.ndarray], bool],
) -> tuple[np.ndarray, float, int]:
    """The lowest point reached within ±`radii` of the centre, its potential, and the number of evaluations."""
    history: list[tuple[float, np.ndarray]] = []

    def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = potential(whitening(x))
        is_finite = np.isfinite(value) and np.isfinite(gradient).all()
        history.append((float(value) if is_finite else np.inf, whitening(x)))
        # The line search backtracks from a finite increase, but terminates at NaN or infinity.
        return (value - history[0][0], gradient @ whitening.scale) if is_finite else (1.0, np.zeros_like(x))

    def stop_if_done(x: np.ndarray) -> None:
        if is_done(whitening(x)):
            raise StopIteration

    zeros = np.zeros(len(whitening.centre))
    options = {"maxcor": 50, "maxfun": _MAX_EVALUATIONS, "ftol": 0.0, "gtol": tolerance / len(zeros) ** 0.25}
    bounds = Bounds(zeros - radii, zeros + radii)
    if is_done(whitening.centre):
        evaluate(zeros)
    else:
        minimize(evaluate, zeros, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop_if_done, options=options)
    value, point = min(history, key=lambda entry: entry[0])
    return point, value, len(history)


def _rank_minima(minima: list[_Minimum]) -> Mode:
    best, *others = sorted(minima, key=lambda minimum: -minimum.ln_mass)
    ratios = np.exp([minimum.ln_mass - best.ln_mass for minimum in others])
    centres = np.reshape([minimum.whitening.centre for minimum in others], (-1, len(best.whitening.centre)))
    return Mode(*best.whitening, centres[ratios > _MIN_MASS_RATIO], ratios[ratios > _MIN_MASS_RATIO])
