"""Time jaxsat beside its peers, and hold it against its targets. Exits 1 if one is missed.

python benchmarks/speed.py [CASE ...] [--catalog FILE --survey FILE] [--baryons none]

Each case runs in a process of its own, with nothing compiled. The peers come with `pip install ".[test,referees]"`.
Without a catalogue, an SDSS-sized one is simulated.
"""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
from timing import Row, get_peak_gigabytes

CASES = {
    "kernels": ("mass_function", "concentration", "jeans"),
    "survey": ("start", "selection", "likelihood", "batch", "fit", "repeated_fit", "two_step", "demo", "samplers"),
    "scale": ("scale", "large_fit"),
    "features": ("features",),
    "jeans": ("solve_jeans",),
    "groups": ("cluster_mass", "group_catalog"),
    "abundance": ("abundance", "emulator", "clusters", "coverage"),
}
NEED_A_CATALOG = {"selection", "likelihood", "batch", "fit", "repeated_fit", "two_step", "samplers"}
MAX_GIGABYTES = {"likelihood": 3, "fit": 3, "scale": 12, "large_fit": 12}


def run_case(case, options):
    jax.config.update("jax_enable_x64", True)
    module = importlib.import_module("cases." + next(name for name, cases in CASES.items() if case in cases))
    print(f"{case}, on {jax.devices()[0].device_kind}", flush=True)
    met = True
    for row in getattr(module, case)(options):
        print(row, flush=True)
        met &= row.met
    print(row := Row("peak memory, GB", get_peak_gigabytes(), MAX_GIGABYTES.get(case, float("inf"))), flush=True)
    return met and row.met


def simulate(options, directory):
    import jaxsat

    jaxsat.mock(options.survey, directory, baryons=options.baryons, seed=options.seed, quiet=True)


def run_in_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    all_cases = [case for cases in CASES.values() for case in cases]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(all_cases)}")
    parser.add_argument("--catalog")
    parser.add_argument("--survey", default="sdss")
    parser.add_argument("--baryons", default="none")
    parser.add_argument("--out", help="a directory in which to keep the fit")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer-draws", type=int, default=300, help="of each peer in the case samplers")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(all_cases):
        parser.error(f"there is no case {unknown.pop()}")
    # A case shares the GPU with the commands that it starts.
    os.environ.update(JAX_COMPILATION_CACHE_DIR="", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    with tempfile.TemporaryDirectory() as directory:
        if not options.catalog and NEED_A_CATALOG & set(options.cases or all_cases):
            run_in_process(simulate, options, directory)
            options.catalog = str(Path(directory) / "galaxies.csv.gz")
        met = [run_in_process(run_case, case, options) for case in options.cases or all_cases]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
