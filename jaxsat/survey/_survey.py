"""What a survey covers, and how primaries and secondaries are chosen from it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator
from scipy.interpolate import CubicSpline

from jaxsat.errors import InputError
from jaxsat.settings import Settings, read_toml, validate_names
from jaxsat.sky import Footprint, Mask
from jaxsat.survey._corrections import compute_k_offset_envelope
from jaxsat.survey._fiducial import MAX_REDSHIFT, log_luminosity, physical_scale

PRESETS: dict[str, dict[str, Any]] = {
    "sdss": {
        "footprint": [(110, 252, -2, 62)],
        "magnitude_limit": 17.6,
        "collision_radius": 55,
        "redshift_error": 15,
    },
    "gama": {
        "footprint": [(129, 141, -2, 3), (174, 186, -3, 2), (211.5, 223.5, -2, 3)],
        "magnitude_limit": 19.8,
        "completeness": 0.98,
        "redshift_error": 35,
    },
    # For forecasts: two boxes with the 14,000 deg² that DESI plans for its Bright Galaxy Survey.
    "desi-bgs": {
        "footprint": [(97, 280, -8, 54), (310, 50, -14, 27)],
        "magnitude_limit": 19.5,
        "completeness": 0.8,
        "redshift_error": 10,
    },
}
WHOLE_SKY = ((0.0, 360.0, -90.0, 90.0),)
ARCSECOND = np.pi / 648_000
"""One arcsecond, in radians."""
# Settings that a catalogue does not determine, so that a guessed survey has no value for them.
_SETTINGS_TO_CONFIRM = ("completeness", "collision_radius", "redshift_error")
_REDSHIFT_GRID = np.geomspace(1e-5, MAX_REDSHIFT, 1024)

# Left out of stored settings while None, so that those compare equal to the settings in files that predate the field.
_OMIT_IF_NONE = Field(exclude_if=lambda value: value is None)
_OptionalName = Annotated[str | None, _OMIT_IF_NONE]
_Completeness = Annotated[float, Field(gt=0, le=1)]
_Positive = Annotated[float, Field(gt=0)]
_LogLuminosity = Annotated[float, Field(ge=8, le=11.8)]
_Redshift = Annotated[float, Field(ge=0.005, le=0.5)]


class Columns(Settings):
    """The names of a catalogue's columns: the `[columns]` table of a survey file (docs/surveys.md).

    None selects a column by its default names. An empty string disables an optional column.

    Args:
        ra: Right ascension, in degrees.
        dec: Declination, in degrees.
        redshift: The spectroscopic redshift.
        magnitude: The r-band magnitude: apparent or, if negative, M − 5 log h.
        flux: The r-band flux in nanomaggies, in place of `magnitude`.
        luminosity: L or log L in L☉/h², in place of `magnitude`.
        transmission: The Galactic transmission 10^(−0.4 A_r), in place of `extinction`.
        extinction: The Galactic extinction A_r, in magnitudes.
        colour: The observed g − r, from which K-corrections are computed.
        redshift_warning: A flag that is 0 for a reliable redshift.
        redshift_quality: A grade that is 3 or more for a reliable redshift.
        delta_chi2: DESI's Δχ², which exceeds 40 for a reliable redshift.
        spectral_type: The class of the spectrum. Rows with "STAR" are dropped.
        id: An identifier, which is copied to the per-galaxy tables.
        weight: One over the completeness. It may be a product of columns, such as "A * B / C".
        redshift_error: The redshift error, in km/s or in z. It has no default names.
        k_correction: The r-band K-correction to z = 0.1, in magnitudes. It has no default names.
    """

    ra: str | None = None
    dec: str | None = None
    redshift: str | None = None
    magnitude: str | None = None
    flux: str | None = None
    luminosity: str | None = None
    transmission: str | None = None
    extinction: _OptionalName = None
    colour: _OptionalName = None
    redshift_warning: str | None = None
    redshift_quality: str | None = None
    delta_chi2: _OptionalName = None
    spectral_type: _OptionalName = None
    id: _OptionalName = None
    weight: str | None = None
    redshift_error: str | None = None
    k_correction: _OptionalName = None


class Survey(Settings):
    """What a survey covers, and how primaries and secondaries are selected from it (docs/surveys.md).

    Cone sizes are multiples of σ₂₀₀, a typical velocity dispersion for the primary's luminosity in units of 200 km/s.

    Args:
        preset: "sdss", "gama" or "desi-bgs", whose settings become the defaults.
        guessed: Whether `look` estimated these settings. A fit then requires `completeness`, `collision_radius` and
            `redshift_error` to be set explicitly.
        simulated: Whether the catalogue is a mock. This disables the comparison with the real luminosity function, and
            the corrections that depend on a survey's pipeline.
        footprint: Boxes of (RA from, RA to, declination from, declination to), in degrees. Optional with `mask`.
        mask: A footprint of any shape, which is cut to the boxes.
        magnitude_limit: The dereddened r-band magnitude to which the catalogue is complete.
        collision_radius: The fibre-collision radius, in arcseconds.
        completeness: The fraction of galaxies that have a row in the catalogue.
        completeness_by_magnitude: Pairs of (magnitude, completeness), which are interpolated linearly.
        redshift_frame: "heliocentric" or "cmb". By default it is inferred from the column names.
        k_correction_margin: How many magnitudes brighter the luminosity limit must be, to be complete for the
            catalogue's K-corrections. By default `select` derives it.
        redshift_error: The error of each redshift in km/s, unless `columns` names a column.
        columns: The names of the catalogue's columns.
        log_l_range: The range of the primaries' log₁₀ L, in L☉/h².
        redshift_range: The range of the primaries' redshifts.
        cone_coefficients: The coefficients of log₁₀ σ₂₀₀ as a polynomial in log₁₀ L − 10, from the constant upwards.
        primary_radius: The radius of the primary cone over σ₂₀₀, in physical Mpc/h.
        secondary_radius: The radius of the secondary cone over σ₂₀₀, in physical Mpc/h.
        primary_depth: The half-depth of the primary cone over σ₂₀₀, in km/s.
        secondary_depth: The half-depth of the secondary cone over σ₂₀₀, in km/s.
        min_separation: The smallest projected separation of a secondary, in physical Mpc/h.
        lf_log_l_range: The range of log₁₀ L of the luminosity function, in L☉/h².
        lf_redshift_range: The range of redshifts of the luminosity function.
        lf_bins: The number of bins of the luminosity function.
        jackknife_regions: The approximate number of sky regions for the luminosity function's covariance.
    """

    preset: str | None = None
    guessed: bool = Field(default=False, exclude_if=lambda value: not value)
    simulated: bool = Field(default=False, exclude_if=lambda value: not value)
    footprint: tuple[tuple[float, float, float, float], ...] = Field(min_length=1)
    mask: Mask | None = None
    magnitude_limit: float = Field(ge=10, le=24)
    collision_radius: float = Field(default=0.0, ge=0, le=600)
    completeness: _Completeness = 1.0
    completeness_by_magnitude: Annotated[tuple[tuple[float, _Completeness], ...] | None, _OMIT_IF_NONE] = None
    redshift_frame: Annotated[Literal["heliocentric", "cmb"] | None, _OMIT_IF_NONE] = None
    k_correction_margin: Annotated[float | None, _OMIT_IF_NONE] = Field(default=None, ge=0, le=1)
    redshift_error: float = Field(default=0.0, ge=0, le=500)
    columns: Columns = Columns()

    log_l_range: tuple[_LogLuminosity, _LogLuminosity] = (9.504, 11.104)
    redshift_range: tuple[_Redshift, _Redshift] = (0.034, 0.184)
    cone_coefficients: tuple[float, float, float] = (0.04, 0.48, 0.05)
    primary_radius: _Positive = 0.6
    secondary_radius: _Positive = 0.15
    primary_depth: _Positive = 1000.0
    secondary_depth: _Positive = 1000.0
    min_separation: float = Field(default=0.03, ge=0.005)

    lf_log_l_range: tuple[_LogLuminosity, _LogLuminosity] = (9.5, 11.0)
    lf_redshift_range: tuple[_Redshift, _Redshift] = (0.02, 0.2)
    lf_bins: int = Field(default=10, ge=1, le=40)
    jackknife_regions: int = Field(default=100, ge=10, le=10_000)

    def __init__(self, **values: Any) -> None:
        preset = values.get("preset")
        if values.get("mask"):
            values.setdefault("footprint", WHOLE_SKY)
        if preset is not None:
            preset = str(preset).lower()
            validate_names([preset], PRESETS, "preset")
            values = PRESETS[preset] | values | {"preset": preset}
        super().__init__(**values)

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        """Read the TOML survey file at `path`, which may also be the name of a preset."""
        if Path(path).is_file():
            survey = cls(**read_toml(path))
            if not survey.mask:
                return survey
            files = {
                kind: (Path(path).parent / file.expanduser()).resolve() for kind, file in survey.mask.files.items()
            }
            return survey.model_copy(update={"mask": survey.mask.model_copy(update=files)})
        if str(path).lower() in PRESETS:
            return cls(preset=str(path))
        raise InputError(f"no survey file {path}: give the path of a TOML file, or a preset ({', '.join(PRESETS)})")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        Footprint(self.footprint)
        for name in ("log_l_range", "redshift_range", "lf_log_l_range", "lf_redshift_range"):
            low, high = getattr(self, name)
            if low >= high:
                raise InputError(f"{name} = [{low:g}, {high:g}] is empty: write the lower limit first")
        if np.any(np.diff([magnitude for magnitude, _ in self.completeness_by_magnitude or ()]) <= 0):
            raise InputError("completeness_by_magnitude must list [magnitude, completeness] by increasing magnitude")
        if self.secondary_radius > self.primary_radius or self.secondary_depth > self.primary_depth:
            raise InputError(
                "the secondary cone must lie inside the primary cone: secondary_radius and secondary_depth are "
                f"{self.secondary_radius:g} and {self.secondary_depth:g}, primary_radius and primary_depth "
                f"{self.primary_radius:g} and {self.primary_depth:g}"
            )
        return self

    @model_serializer(mode="wrap")
    def _serialise(self, serialise_fields: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Omit unconfirmed settings, so that they are still unconfirmed when the result is read."""
        return {name: x for name, x in serialise_fields(self).items() if name not in self.unconfirmed_settings}

    @property
    def unconfirmed_settings(self) -> list[str]:
        """The required settings that are not set explicitly, in a survey that `look` guessed."""
        explicit_names = self.model_fields_set | ({"redshift_error"} if self.columns.redshift_error else set())
        return [name for name in _SETTINGS_TO_CONFIRM if self.guessed and name not in explicit_names]

    def check_confirmed(self) -> None:
        """Raise if the survey was guessed, and lacks a setting that a fit depends on."""
        if self.unconfirmed_settings:
            raise InputError(
                f"the survey was guessed by `jaxsat look`: check footprint and magnitude_limit in its survey.toml, and "
                f"set {', '.join(self.unconfirmed_settings)} there before a fit"
            )

    @property
    def sky(self) -> Footprint:
        """The footprint, with the mask applied."""
        return self.mask.build_footprint(self.footprint) if self.mask else Footprint(self.footprint)

    def to_toml(self) -> str:
        """Return the text of a survey file with these settings."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def compute_log_l_limit(self, z: Any) -> np.ndarray:
        """The log L, in L☉/h², above which galaxies of every colour are inside the flux limit at redshift `z`."""
        if self.k_correction_margin is None:
            return log_luminosity(self.magnitude_limit, z)
        return log_luminosity(self.magnitude_limit - compute_k_offset_envelope(z) - self.k_correction_margin, z)

    def compute_z_max(self, log_l: Any) -> np.ndarray:
        """The inverse of `compute_log_l_limit`, up to MAX_REDSHIFT."""
        limits = self.compute_log_l_limit(_REDSHIFT_GRID)
        return CubicSpline(limits, _REDSHIFT_GRID)(np.clip(log_l, limits[0], limits[-1]))

    def is_in_redshift_ranges(self, z: np.ndarray) -> np.ndarray:
        """Whether each redshift is within the span of `redshift_range` and `lf_redshift_range`."""
        limits = (*self.redshift_range, *self.lf_redshift_range)
        return (z > min(limits)) & (z < max(limits))

    def has_same_settings(self, other: Self) -> bool:
        """Equality, except that a `k_correction_margin` of None matches the one that `select` derives."""
        if self.k_correction_margin is None:
            other = other.model_copy(update={"k_correction_margin": None})
        return self == other

    def primary_cone(self, log_l: Any) -> tuple[np.ndarray, np.ndarray]:
        """The radius in physical Mpc/h and the half-depth in km/s of the primary cone, for `log_l` in L☉/h²."""
        scale = self._compute_cone_scale(log_l)
        return self.primary_radius * scale, self.primary_depth * scale

    def secondary_cone(self, log_l: Any) -> tuple[np.ndarray, np.ndarray]:
        """The radius in physical Mpc/h and the half-depth in km/s of the secondary cone, for `log_l` in L☉/h²."""
        scale = self._compute_cone_scale(log_l)
        return self.secondary_radius * scale, self.secondary_depth * scale

    def inner_radius(self, z: Any) -> np.ndarray:
        """The separation, in physical Mpc/h, inside which the secondaries of a primary at redshift `z` are dropped."""
        return np.maximum(self.collision_radius * ARCSECOND * physical_scale(z), self.min_separation)

    def _compute_cone_scale(self, log_l: Any) -> np.ndarray:
        """σ₂₀₀, a typical velocity dispersion over 200 km/s."""
        # No galaxy is brighter than the cap. It keeps one wrong magnitude from vetoing most of the survey.
        return 10 ** np.polynomial.polynomial.polyval(np.minimum(log_l, 11.8) - 10, self.cone_coefficients)
