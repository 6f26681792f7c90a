"""Simulated surveys. They run once, in NumPy."""

from jaxsat.mocks._colours import draw_colours
from jaxsat.mocks._halo_catalog import HaloCatalog, read_haloes
from jaxsat.mocks._observation import describe_mock
from jaxsat.mocks._simulate import UNCLUSTERED, Effects, simulate, simulate_unclustered

__all__ = [
    "UNCLUSTERED",
    "Effects",
    "HaloCatalog",
    "describe_mock",
    "draw_colours",
    "read_haloes",
    "simulate",
    "simulate_unclustered",
]
