"""Likelihoods of other data, to sample alone or to add to a survey's (docs/probes.md)."""

from jaxsat.probes._bao import BaoLikelihood, read_bao
from jaxsat.probes._chain import read_chain
from jaxsat.probes._cluster_counts import ClusterCountsLikelihood, read_cluster_counts
from jaxsat.probes._gaussian import GaussianLikelihood, read_gaussian
from jaxsat.probes._halo_model import LensingSignal, predict_delta_sigma
from jaxsat.probes._lensing import LensingBin, LensingLikelihood, read_lensing
from jaxsat.probes._probe import Probe

__all__ = [
    "BaoLikelihood",
    "ClusterCountsLikelihood",
    "GaussianLikelihood",
    "LensingBin",
    "LensingLikelihood",
    "LensingSignal",
    "Probe",
    "predict_delta_sigma",
    "read_bao",
    "read_chain",
    "read_cluster_counts",
    "read_gaussian",
    "read_lensing",
]
