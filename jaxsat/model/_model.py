"""The model's parameters: a flat dict for users, grouped into components for the code."""

import dataclasses
import math
import numbers
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
from jax import Array

from jaxsat.cosmology import Cosmology, Spectrum
from jaxsat.dynamics import Anisotropy, ConstantAnisotropy
from jaxsat.errors import InputError
from jaxsat.galaxies import CLF, GeneralizedNFWTracers, TracerProfile
from jaxsat.halos import BaryonModel, Baryons, baryon_correction, concentration, mass_function
from jaxsat.model._components import Kinematics, Misfit, Selection, Splashback
from jaxsat.model._cosmology import BARYON_DECLARATIONS, COSMOLOGY_DECLARATIONS, DERIVED_LABELS
from jaxsat.model._interlopers import InterloperModel, Interlopers
from jaxsat.model._k_correction import KCorrection, LinearEvolution
from jaxsat.numerics import Real, traceable
from jaxsat.parameters import Declaration, get_declarations, get_parameters
from jaxsat.settings import validate_names

_BARYON_PREFIX = "baryon_"
# In the order of the parameters.
_COMPONENTS = (
    *("cosmo", "anisotropy", "profile", "clf", "kinematics", "splashback", "interlopers", "selection"),
    *("k_correction", "misfit", "mass_function", "concentration"),
)
# Their parameters have no true value in a simulation.
_NUISANCE_COMPONENTS = ("splashback", "interlopers", "selection", "misfit")


class Ingredients(eqx.Module):
    """The components to replace, in a fit or in a mock. Each scalar field of a component is a parameter.

    Args:
        clf: The halo occupation.
        mass_function: dn/d ln M in comoving (h/Mpc)³, as a function or a callable module of (log_m, z, cosmo). The
            masses are virial, and `log_m` and `z` broadcast.
        concentration: The virial concentration, within 2.5 to 40, with the same arguments.
        anisotropy: The satellites' β, as a function of the radius over the halo's scale radius.
        profile: Their radial distribution.
        interlopers: The galaxies of other haloes.
        k_correction: The residual of the fiducial K-correction and evolution correction.
        splashback: The galaxies between one and two virial radii.
    """

    clf: CLF = eqx.field(default_factory=CLF)
    mass_function: Callable[..., Array] = eqx.field(default=mass_function, converter=traceable)
    concentration: Callable[..., Array] = eqx.field(default=concentration, converter=traceable)
    anisotropy: Anisotropy = eqx.field(default_factory=lambda: ConstantAnisotropy(0.2))
    profile: TracerProfile = eqx.field(default_factory=GeneralizedNFWTracers)
    interlopers: InterloperModel = eqx.field(default_factory=Interlopers)
    k_correction: KCorrection = eqx.field(default_factory=LinearEvolution)
    splashback: Splashback = eqx.field(default_factory=Splashback)

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, base = getattr(self, field.name), field.type
            if not (isinstance(value, base) if isinstance(base, type) else callable(value)):
                expected = f"an instance of {base.__name__}" if isinstance(base, type) else "callable"
                raise InputError(f"the ingredient {field.name} must be {expected}, got {value!r}")


class Model(NamedTuple):
    """Every component at one point in parameter space. A pytree. Build it with `Model.of`.

    Args:
        cosmo: The cosmology.
        baryons: The baryons' effect on the velocities.
        clf: The halo occupation.
        mass_function: As in `Ingredients`.
        concentration: As in `Ingredients`.
        anisotropy: The satellites' orbital anisotropy.
        profile: Their radial distribution.
        interlopers: The galaxies of other haloes.
        k_correction: The residual of the fiducial photometric corrections.
        splashback: The galaxies between one and two virial radii.
        kinematics: The satellites' velocity bias.
        selection: The dependence of the selection on halo mass.
        misfit: The allowances for what the model omits.
    """

    cosmo: Cosmology
    baryons: BaryonModel
    clf: CLF
    mass_function: Callable[..., Array]
    concentration: Callable[..., Array]
    anisotropy: Anisotropy
    profile: TracerProfile
    interlopers: InterloperModel
    k_correction: KCorrection
    splashback: Splashback
    kinematics: Kinematics = Kinematics()
    selection: Selection = Selection()
    misfit: Misfit = Misfit()

    @classmethod
    def of(
        cls, baryons: str | BaryonModel = "eagle", spectrum: Spectrum | None = None, parts: Ingredients | None = None
    ) -> Self:
        """The model at its fiducial parameters.

        Args:
            baryons: A baryon model, or "eagle", "none" or "extreme".
            spectrum: The linear power spectrum, as in `Cosmology`.
            parts: The components to replace.
        """
        baryons = Baryons.named(baryons) if isinstance(baryons, str) else baryons
        model = cls(Cosmology(sigma_8=Cosmology().sigma_8, spectrum=spectrum), baryons, **vars(parts or Ingredients()))
        counts = Counter(name for component in _COMPONENTS for name in model._get_declarations(component))
        if duplicates := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"two components have a parameter named {duplicates[0]}: rename one")
        return model

    @property
    def parameters(self) -> dict[str, Any]:
        """The values of all parameters but the baryon model's. Optional ones appear once they are set."""
        return {name: x for group in _COMPONENTS for name, x in get_parameters(getattr(self, group)).items()}

    @property
    def baryon_parameters(self) -> dict[str, Any]:
        """The values of the baryon model's parameters, whose names start with "baryon_"."""
        return {_BARYON_PREFIX + name: value for name, value in get_parameters(self.baryons).items()}

    @property
    def declarations(self) -> dict[str, Declaration]:
        """Of every parameter that can be set, the optional ones and the baryon model's included."""
        baryons = {_BARYON_PREFIX + name: x for name, x in self._get_declarations("baryons").items()}
        return {name: x for group in _COMPONENTS for name, x in self._get_declarations(group).items()} | baryons

    @property
    def default_priors(self) -> dict[str, Any]:
        """In the form of a priors file: the declared priors, and the values of the fixed cosmological parameters."""
        fixed = get_parameters(Cosmology())
        declarations = self.declarations
        priors = {
            name: declarations[name].prior or fixed.get(name) for name in self.parameters | self.baryon_parameters
        }
        return {name: priors[name] for name in declarations if priors.get(name) is not None}

    @property
    def labels(self) -> dict[str, str]:
        """The symbols of the parameters that declare one, and of the derived parameters."""
        return {name: x.label for name, x in self.declarations.items() if x.label} | DERIVED_LABELS

    @property
    def nuisance_names(self) -> tuple[str, ...]:
        """The parameters that have no true value in a simulation."""
        return tuple(name for component in _NUISANCE_COMPONENTS for name in self._get_declarations(component))

    @property
    def apparent_clf(self) -> CLF:
        """The CLF that the data follow, which differs from `clf` by the misfit."""
        return self.misfit.apply_to(self.clf)

    @property
    def parts(self) -> Ingredients:
        """The replaceable components."""
        return Ingredients(*(getattr(self, field.name) for field in dataclasses.fields(Ingredients)))

    def describe(self) -> dict[str, Any]:
        """What a stored result records of the model."""
        baryons: dict[str, Any] = {name: float(value) for name, value in get_parameters(self.baryons).items()}
        if type(self.baryons) is not Baryons:
            log_m = np.linspace(11, 15, 17)
            ratio = baryon_correction(log_m, self.baryons, self.cosmo)
            baryons |= {"model": type(self.baryons).__name__, "at_log_m": log_m.tolist(), "ratio": ratio.tolist()}
        structure: Any = jax.tree.structure
        replaced = [name for name, x in vars(Ingredients()).items() if structure(x) != structure(getattr(self, name))]
        spectrum = "built-in" if self.cosmo.spectrum is None else "user's"
        return {"baryons": baryons, "spectrum": spectrum, "own_ingredients": replaced}

    def at(self, parameters: Mapping[str, Real]) -> Self:
        """The same model with some parameters changed.

        Args:
            parameters: The new values, by name. Where `a_s` is among them, it sets the amplitude in place of `sigma_8`.
        """
        validate_names(parameters, self.declarations, "parameter")
        values: dict[str, Any] = dict(parameters)
        if "a_s" in values and self.cosmo.spectrum is not None:
            raise InputError("a_s sets the amplitude of the built-in spectrum: with your own spectrum, use sigma_8")
        if "a_s" in values or "sigma_8" in values:
            values["sigma_8" if "a_s" in values else "a_s"] = None

        def update(component: str, prefix: str = "") -> Any:
            old = getattr(self, component)
            names = [name for name in self._get_declarations(component) if prefix + name in values]
            if not names:
                return old
            # `eqx.tree_at` cannot tell two None fields apart, and `copy.copy` leaves a module marked as initialising.
            new = object.__new__(type(old))
            vars(new).update(vars(old) | {name: values[prefix + name] for name in names})
            return new

        return self._replace(**{x: update(x) for x in _COMPONENTS}, baryons=update("baryons", _BARYON_PREFIX))

    def _get_declarations(self, component: str) -> dict[str, Declaration]:
        """A scalar field without a declaration is an unbounded parameter that is fixed by default."""
        if component == "cosmo":
            return COSMOLOGY_DECLARATIONS
        module = getattr(self, component)
        external = BARYON_DECLARATIONS if component == "baryons" else {}
        return {name: external.get(name, Declaration()) for name in get_parameters(module)} | get_declarations(module)


def fiducial_parameters() -> dict[str, Any]:
    """Planck's cosmology, BASILISK IV's galaxy-halo connection, and typical interlopers, by name."""
    return Model.of().parameters


def build_model(parameters: Mapping[str, Real]) -> Model:
    """The default model.

    Args:
        parameters: Values by name. Those left out take their fiducial values.
    """
    return Model.of().at(parameters)


def physical_parameters(parameters: Mapping[str, float], model: Model | None = None) -> dict[str, float]:
    """All the parameters that have a true value in a simulation, checked against their bounds.

    Args:
        parameters: Values by name. Those left out take the model's values.
        model: The default is `Model.of()`.
    """
    model = model or Model.of()
    declarations = model.declarations
    validate_names(parameters, [x for x in declarations if x not in model.baryon_parameters], "parameter")
    for name, value in parameters.items():
        low, high = declarations[name].bounds
        if not (isinstance(value, numbers.Real) and low <= float(value) <= high and math.isfinite(value)):
            raise InputError(f"{name} is {value!r}: give a number within {low:g} to {high:g}")
    return {name: float(x) for name, x in model.at(parameters).parameters.items() if name not in model.nuisance_names}
