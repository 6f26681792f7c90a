"""BASILISK IV's alternative assumptions on a real catalogue, and the steps from its configuration to jaxsat's.

python benchmarks/basilisk_iv.py CATALOG SURVEY RUN [TABLE ...] [--baryons none]

RUN is the directory of a default `jaxsat fit` of the catalogue, and each search for a mode starts from it or from
the previous row. The rows are Gaussians at the mode, which cost a tenth of a sampled fit (docs/papers.md).
"""

import argparse
import functools

import jax
import numpy as np

from jaxsat.inference import (
    GRID,
    Posterior,
    Sampler,
    SatelliteParameterization,
    baryon_setup,
    derived_parameters,
    resolve_priors,
    study_cases,
)
from jaxsat.inference._joint_likelihood import JointLikelihood
from jaxsat.inference._marginal import marginalise_clf
from jaxsat.likelihoods import LuminosityFunctionLikelihood, Resolution, SatelliteLikelihood
from jaxsat.model import BASILISK_IV_OMISSIONS, PRESETS, Model
from jaxsat.sampling import PosteriorSampler
from jaxsat.sampling._mode import Mode
from jaxsat.survey import Survey, read_catalog, select

PAPER = PRESETS["basilisk-iv"]
COSMOLOGY = ("omega_m", "sigma_8")
REPORTED = (*COSMOLOGY, "s_8", "beta", "gamma", "scale_ratio")
# So that both selections share a compiled program.
RESOLUTION = Resolution(reserve=(65_536, 160))


class Fitter:
    """Finds the modes of one model with any of its parameters fixed, with one compiled program."""

    def __init__(self, start, baryons="eagle", ingredients=None):
        baryons, priors = baryon_setup(baryons)
        self.model = Model.of(baryons, parts=ingredients)
        self.parameterization = SatelliteParameterization(resolve_priors(priors, self.model))
        self.engine = PosteriorSampler(self.parameterization, Sampler())
        rng, size = np.random.default_rng(0), start.stats["steps"].size
        draws = {
            name: start.draws[name].ravel() if name in start.draws else prior.icdf(rng.uniform(0.3, 0.7, size))
            for name, prior in self.parameterization.free.items()
        }
        vectors = np.asarray(jax.jit(jax.vmap(self.parameterization.to_vector))(draws))
        self.mode = Mode(vectors.mean(0), np.linalg.cholesky(np.cov(vectors.T)), None, None)

    def fit(self, label, sample, fixed, near=None, has_luminosity_function=True):
        survey = SatelliteLikelihood(sample, self.model.baryons, ingredients=self.model.parts, resolution=RESOLUTION)
        names = [*self.parameterization.free, *self.model.baryon_parameters]
        fixed_values = {name: np.array(fixed.get(name, np.nan)) for name in names}
        likelihood = JointLikelihood(survey, fixed_values, has_luminosity_function, (), ())
        mode = self.engine.find_mode(likelihood, near or self.mode)
        steps = np.random.default_rng(0).normal(size=(2048, len(mode.centre)))
        draws, best = self.engine.to_draws(mode.centre + steps @ mode.scale.T), self.engine.to_draws(mode.centre)
        best = {name: float(value) for name, value in best.items()} | fixed
        potential = self.engine.compute_potential(likelihood, mode.centre)
        ln_l = -potential - float(self.parameterization.to_parameters(mode.centre)[1])
        model = self.model.at({name: value for name, value in best.items() if name in names})
        shown = [name for name in draws if (name in REPORTED or name.startswith("baryon_")) and name not in fixed]
        print(
            f"{label}:",
            *(f"{name} {best[name]:.3f} ± {draws[name].std():.3f}," for name in shown),
            f"ln L of the satellites {ln_l - has_luminosity_function * survey.luminosity_function(model):.1f},",
            f"ln Z {np.linalg.slogdet(mode.scale)[1] + len(mode.centre) * np.log(2 * np.pi) / 2 - potential:.1f}",
            flush=True,
        )
        return mode, best

    def draw(self, mode, rng, known_names=()):
        """From the Gaussian at a mode, with some parameters held at its centre."""
        free = self.parameterization.free
        is_free = np.array([name not in known_names for name in free])
        covariance = np.linalg.inv(np.linalg.inv(mode.scale @ mode.scale.T)[is_free][:, is_free])
        vectors = np.tile(mode.centre, (1024, 1))
        vectors[:, is_free] = rng.multivariate_normal(mode.centre[is_free], covariance, len(vectors))
        return {name: x for name, x in self.engine.to_draws(vectors).items() if name in free}

    def print_second_step(self, label, sample, runs, rng):
        """The cosmology from the luminosity function, given the draws of first steps."""
        galaxies = LuminosityFunctionLikelihood(sample.luminosity_function, sample.survey)
        grid = marginalise_clf(
            galaxies, self.model, runs, {name: self.parameterization.free[name] for name in COSMOLOGY}
        )
        draws = grid.draw((20_000,), rng)
        print(f"second step, {label}:", describe_draws(draws | derived_parameters(draws)), end=", ")
        print(f"exponent {grid.degeneracy_exponent():.1f}", flush=True)


def describe_draws(draws):
    return ", ".join(f"{name} {x.mean():.3f} ± {x.std():.3f}" for name, x in draws.items())


def print_steps(fitter, start, load_sample):
    """From the default to the paper's configuration, one change at a time. The table lists them in reverse."""
    fixed, mode = {}, None
    for group in ("misfit", "velocity bias", "selection", "interlopers", "CLF"):
        fixed |= BASILISK_IV_OMISSIONS[group]
        mode, _ = fitter.fit(f"without jaxsat's {group}", load_sample(), fixed, mode)
    paper = Fitter(start, ingredients=PAPER.ingredients)
    mode, _ = paper.fit("with the paper's splashback", load_sample(), PAPER.priors)
    mode, best = paper.fit("with the paper's cones", load_sample(**PAPER.survey), PAPER.priors, mode)
    profile = {name: best[name] for name in ("gamma", "scale_ratio")}
    mode, _ = paper.fit("with the best-fit profile fixed", load_sample(**PAPER.survey), PAPER.priors | profile, mode)
    print_preset(paper, load_sample(**PAPER.survey), mode)


def print_preset(paper, sample, mode):
    """The two-step method with the paper's model, and in each cosmology the best-fit profile."""
    rng, runs, modes = np.random.default_rng(0), [], []
    for label, cosmology in GRID.items():
        fixed = PAPER.priors | cosmology
        modes.append(paper.fit(label, sample, fixed, next(iter(modes), mode), has_luminosity_function=False)[0])
        draws = paper.draw(modes[-1], rng, [*fixed, "gamma", "scale_ratio"])
        runs.append({name: np.full_like(x, fixed[name]) if name in fixed else x for name, x in draws.items()})
    paper.print_second_step("the preset", sample, runs, rng)
    print(describe_draws({name: np.hstack([run[name] for run in runs]) for name in runs[0] if name not in fixed}))


def print_two_step_errors(fitter, sample):
    """The second step of the two-step method, after first steps at three values of σ8 and one of Ωm."""
    rng, modes = np.random.default_rng(0), []
    for label, cosmology in list(GRID.items())[:3]:
        modes.append(fitter.fit(label, sample, cosmology, next(iter(modes), None), has_luminosity_function=False)[0])
        fitter.print_second_step(label, sample, [fitter.draw(modes[-1], rng)], rng)
    for label, known_names in {"pooled": (), "pooled, with the paper's omissions known": PAPER.priors}.items():
        fitter.print_second_step(label, sample, [fitter.draw(mode, rng, known_names) for mode in modes], rng)


def main():
    tables = ("steps", "baryons", "profile", "clf", "inferred", "two-step")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("catalog", "survey", "run"):
        parser.add_argument(name)
    parser.add_argument("tables", nargs="*", choices=tables, metavar="TABLE", help=f"any of {', '.join(tables)}")
    parser.add_argument("--baryons", default="eagle", help="for the two-step table of a simulated survey")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    survey, start = Survey.from_file(options.survey), Posterior.load(options.run)
    catalog = read_catalog(options.catalog, survey)
    load_sample = functools.cache(lambda **changes: select(catalog, survey.model_copy(update=changes)))

    fitter = Fitter(start, options.baryons)
    if options.tables != ["two-step"]:
        fitter.mode, _ = fitter.fit("default", load_sample(), {})
    for table in options.tables or tables:
        if table == "steps":
            print_steps(fitter, start, load_sample)
        elif table == "two-step":
            print_two_step_errors(fitter, load_sample())
        elif table == "inferred":
            Fitter(start, "inferred").fit("inferred", load_sample(), {})
        else:
            for label, fixed in list(study_cases(table).items())[1:]:
                fitter.fit(f"{table} {label}", load_sample(), fixed)


if __name__ == "__main__":
    main()
