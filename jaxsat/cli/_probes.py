"""The options that add other data to a fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from jaxsat.errors import InputError


@Parameter(name="*", group="Other data")
@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """Likelihoods to add to the survey's.

    Parameters
    ----------
    bao
        BAO measurements in Cobaya's format, such as DESI's *_mean.txt.
    bao_covariance
        Their covariance, if it is not the *_cov.txt beside them.
    sound_horizon
        Marginalise the BAO's h r_d, or compute it from h, omega_b and omega_m.
    gaussian
        A TOML file of parameters, mean and covariance. May be repeated.
    chain
        The root of a GetDist or Cobaya chain, to approximate by a Gaussian.
    chain_parameters
        The parameters to take from that chain. The others are marginalised.
    chain_burn_in
        The fraction of each of its files to drop.
    clusters
        A TOML file that describes cluster counts.
    lensing
        A TOML file that lists galaxy-galaxy lensing measurements in luminosity bins.
    """

    bao: Path | None = None
    bao_covariance: Path | None = None
    sound_horizon: Literal["marginalised", "computed"] = "marginalised"
    gaussian: tuple[Path, ...] = ()
    chain: Path | None = None
    chain_parameters: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ("omega_m", "sigma_8")
    chain_burn_in: float = 0.3
    clusters: Path | None = None
    lensing: Path | None = None

    def read_likelihoods(self, baryons: str) -> dict[str, Any]:
        """Read the files, and return the `extra_likelihoods` of `jaxsat.fit`."""
        from jaxsat import inference, model, probes, survey

        for name, required in _REQUIRED_OPTIONS.items():
            if getattr(self, name) != getattr(NO_PROBES, name) and not getattr(self, required):
                raise InputError(f"--{name.replace('_', '-')} needs --{required}")
        likelihoods: list[probes.Probe] = [probes.read_gaussian(path) for path in self.gaussian]
        if self.bao:
            likelihoods.append(probes.read_bao(self.bao, self.bao_covariance, sound_horizon=self.sound_horizon))
        if self.chain:
            likelihoods.append(probes.read_chain(self.chain, self.chain_parameters, burn_in=self.chain_burn_in))
        if self.clusters:
            likelihoods.append(probes.read_cluster_counts(self.clusters))
        if self.lensing:
            is_table = baryons.lower() not in inference.BARYON_NAMES and Path(baryons).is_file()
            baryon_model = survey.read_baryons(baryons) if is_table else inference.baryon_setup(baryons)[0]
            likelihoods.append(probes.read_lensing(self.lensing, model.Model.of(baryon_model)))
        return {str(index): likelihood for index, likelihood in enumerate(likelihoods)}


NO_PROBES = ProbeOptions()
_REQUIRED_OPTIONS = {
    "bao_covariance": "bao",
    "sound_horizon": "bao",
    "chain_parameters": "chain",
    "chain_burn_in": "chain",
}
