"""Dynamical masses of groups and clusters, from their galaxies' positions and velocities (docs/groups.md)."""

from jaxsat.groups._catalog import read_groups
from jaxsat.groups._fit import fit_groups
from jaxsat.groups._group import Group
from jaxsat.groups._likelihood import GroupLikelihood
from jaxsat.groups._mock import simulate_group
from jaxsat.groups._posterior import GroupPosterior, tabulate_groups, tabulate_members
from jaxsat.groups._priors import GROUP_PRIORS
from jaxsat.groups._settings import GroupSelection, GroupSettings

__all__ = [
    "GROUP_PRIORS",
    "Group",
    "GroupLikelihood",
    "GroupPosterior",
    "GroupSelection",
    "GroupSettings",
    "fit_groups",
    "read_groups",
    "simulate_group",
    "tabulate_groups",
    "tabulate_members",
]
