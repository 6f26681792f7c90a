"""How often the mass intervals of `fit_groups` hold the true M200c of IllustrisTNG's groups.

python benchmarks/group_coverage.py SUBFIND.hdf5 [--mass-scatter DEX] [--log-m-min 12.7] [--log-stellar-mass-min 9]

Each host is seen along the three axes of the box, with the Hubble flow, in two ways: as all galaxies in a cylinder of
radius r200c, and as the members of its friends-of-friends group. Hosts of even and odd rank in mass are reported apart.
"""

import argparse

import h5py
import numpy as np

from jaxsat.cosmology import Cosmology
from jaxsat.groups import GroupSelection, GroupSettings, fit_groups, read_groups

MIN_GALAXY_COUNT, CYLINDER_VELOCITY, VELOCITY_ERROR = 5, 2500.0, 30.0
GALAXY_COUNT_BINS = ((5, 10), (10, 30), (30, np.inf), (5, np.inf))


def read_simulation(path, log_m_min, log_stellar_mass_min):
    """The hosts by descending mass, the galaxies, the box size and the cosmology. Lengths are in Mpc/h."""
    with h5py.File(path) as file:
        header, group, subhalo = dict(file["Header"].attrs), file["Group"], file["Subhalo"]
        mass = 1e10 * group["Group_M_Crit200"][()].astype(float)
        order = np.argsort(-mass)[: np.sum(mass > 10**log_m_min)]
        hosts = {
            "id": (group["GroupID"][()] if "GroupID" in group else np.arange(len(mass)))[order],
            "log_m": np.log10(mass[order]),
            "radius": group["Group_R_Crit200"][()][order] / 1e3,
            "position": group["GroupPos"][()][order] / 1e3,
            "velocity": group["GroupVel"][()][order],
        }
        stellar_mass = 1e10 * subhalo["SubhaloMassType"][:, 4] / header["HubbleParam"]
        is_galaxy = (subhalo["SubhaloFlag"][()] == 1) & (stellar_mass > 10**log_stellar_mass_min)
        galaxies = {
            "host": subhalo["SubhaloGrNr"][()][is_galaxy],
            "position": subhalo["SubhaloPos"][()][is_galaxy] / 1e3,
            "velocity": subhalo["SubhaloVel"][()][is_galaxy],
        }
    return hosts, galaxies, header["BoxSize"] / 1e3, Cosmology(header["Omega0"], h=header["HubbleParam"])


def observe_hosts(hosts, galaxies, box_size, is_cylinder, rng):
    """A table of galaxies at z = 0, in which the group id is 3 × the host's index + the axis."""
    columns = {"group": [], "radius": [], "velocity": []}
    for index, host_id in enumerate(hosts["id"]):
        offset = (galaxies["position"] - hosts["position"][index] + box_size / 2) % box_size - box_size / 2
        velocity = galaxies["velocity"] - hosts["velocity"][index] + 100 * offset
        for axis in range(3):
            radius = np.hypot(*np.delete(offset, axis, 1).T)
            rows = np.flatnonzero(radius < hosts["radius"][index] if is_cylinder else galaxies["host"] == host_id)
            columns["group"] += [3 * index + axis] * len(rows)
            columns["radius"] += radius[rows].tolist()
            columns["velocity"] += rng.normal(velocity[rows, axis], VELOCITY_ERROR).tolist()
    return columns


def fit_hosts(simulation, is_cylinder, settings):
    """Each projection's posterior, and its host's index."""
    hosts, galaxies, box_size, cosmo = simulation
    table = observe_hosts(hosts, galaxies, box_size, is_cylinder, np.random.default_rng(0))
    centres = {"group": np.arange(3 * len(hosts["id"])), "r_max": np.repeat(hosts["radius"], 3)}
    window = {"max_velocity": CYLINDER_VELOCITY} if is_cylinder else {}
    selection = GroupSelection(velocity_error=VELOCITY_ERROR, min_galaxy_count=MIN_GALAXY_COUNT, **window)
    groups = read_groups(table, centres if is_cylinder else None, selection=selection, redshift=0.0, cosmo=cosmo)
    return fit_groups(groups, settings=settings, cosmo=cosmo), np.array([group.id // 3 for group in groups])


def print_coverage(residuals, galaxy_count, host_index):
    """`residuals` are the draws of log M minus the truth, with shape (projection, draw)."""
    rank, median = np.mean(residuals < 0, 1), np.median(residuals, 1)
    half_width = np.ptp(np.percentile(residuals, [16, 84], 1), 0) / 2
    samples = {f"{low} ≤ n < {high}": (galaxy_count >= low) & (galaxy_count < high) for low, high in GALAXY_COUNT_BINS}
    samples |= {"even hosts": host_index % 2 == 0, "odd hosts": host_index % 2 == 1}
    print(f"  {'sample':<16}{'count':>6}{'bias':>8}{'scatter':>8}{'error':>8}{'68%':>6}{'95%':>6}")
    for name, is_selected in samples.items():
        if is_selected.any():
            low, bias, high = np.percentile(median[is_selected], [16, 50, 84])
            inner, outer = (np.mean(np.abs(rank[is_selected] - 0.5) < level / 2) for level in (0.68, 0.95))
            spread = f"{bias:+8.3f}{(high - low) / 2:8.3f}{np.median(half_width[is_selected]):8.3f}"
            print(f"  {name:<16}{is_selected.sum():6d}{spread}{inner:6.0%}{outer:6.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("--mass-scatter", type=float, default=GroupSettings().mass_scatter)
    parser.add_argument("--log-m-min", type=float, default=12.7, help="of the hosts, in M☉/h")
    parser.add_argument("--log-stellar-mass-min", type=float, default=9.0, help="of the galaxies, in M☉")
    options = parser.parse_args()
    simulation = read_simulation(options.path, options.log_m_min, options.log_stellar_mass_min)
    for name, is_cylinder in {"cylinders": True, "friends-of-friends members": False}.items():
        posteriors, host_index = fit_hosts(simulation, is_cylinder, GroupSettings(mass_scatter=options.mass_scatter))
        residuals = np.array([x.draws["log_m"] for x in posteriors]) - simulation[0]["log_m"][host_index, None]
        print(f"{name}: {len(set(host_index))} hosts, {sum('not_converged' in x.flags for x in posteriors)} failures")
        print_coverage(residuals, np.array([len(x.group) for x in posteriors]), host_index)


if __name__ == "__main__":
    main()
